B
gemm_floatJ¶Á¸aAñò‚Aš™AÏ-%Áª)ôÀ