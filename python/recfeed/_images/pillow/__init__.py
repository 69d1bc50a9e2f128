"""BMP, GIF, TIFF and PPM, which Pillow reads for the codec in csrc/image/codecs/pillow.c."""
