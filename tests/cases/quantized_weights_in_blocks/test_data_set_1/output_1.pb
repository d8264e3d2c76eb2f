B
four_zerosJ©ãG¿Ì¹«>§-á?g?´ID¾