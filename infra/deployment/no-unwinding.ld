/* A function aborts on a panic and has no symbols, so nothing reads these tables: a tenth of its archive. */
SECTIONS { /DISCARD/ : { *(.eh_frame) } } INSERT AFTER .text;
