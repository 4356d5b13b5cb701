/* DWARF as dwz leaves it, with a function's name in a file that several programs share. */
#ifdef SHARED
    .section .debug_str, "MS", %progbits, 1
    .asciz "named_in_the_shared_file"
    .section .note.gnu.build-id, "a", %note
    .long 4, 4, 3
    .asciz "GNU"
    .long ID
#else
    .section .gnu_debugaltlink
    .asciz "shared.debug"
    .long 1
    .section .debug_abbrev
    .uleb128 1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0
    .uleb128 2, 0x2e, 0, 0x03, 0x1f21, 0x11, 0x01, 0x12, 0x0b, 0, 0, 0
    .section .debug_info
    .long 2f - 1f
1:  .short 4
    .long 0
    .byte 8, 1
    .quad untabled
    .byte 32, 2
    .long 0
    .quad untabled
    .byte 32, 0
2:
#endif
    .section .note.GNU-stack, "", %progbits
