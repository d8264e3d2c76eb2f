BaddJxóG†«¥ÿ=&º…Ë7-àgœY-¬f·ú{7Ù
¿M1¯LÉm‘Aødk¼Z‡xR{®HY~˜hV §bw÷NŠý{Î|F´pÉdrÄ’Ù[°b¹LßDÛùPu–;ÒP7³ÑKVËo¦}ˆ|Wœ›_mtÝC>ÍM¿n}