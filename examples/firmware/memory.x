/* QEMU's MPS2 AN386 board, held to the RAM of a small part. */
MEMORY
{
  FLASH : ORIGIN = 0x00000000, LENGTH = 4M
  RAM   : ORIGIN = 0x20000000, LENGTH = 64K
}
