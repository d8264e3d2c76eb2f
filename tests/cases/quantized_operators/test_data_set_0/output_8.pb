Bglobal_lastJ
A
OÀיfזנ