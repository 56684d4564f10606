// The table has 256 entries of TABLE_CN channels.
INLINE Out look_up(In value, int channel, __global const Out* table) {
    return table[(uchar)value * TABLE_CN + channel % TABLE_CN];
}
