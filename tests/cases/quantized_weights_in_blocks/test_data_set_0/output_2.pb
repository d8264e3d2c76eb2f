Bfour_float_zerosJ<p´6?²GB¿àï•?{˜
¾\¸X¿Ó
o?vß8?ý‘>ö¬l¾:%Ç¾ŸË>6Ü;?I¢Ê?põ™»sà…?