// RELATION is an operator, such as `<`.
INLINE uchar compare(In a, In b, uchar if_true, uchar if_false) { return a RELATION b ? if_true : if_false; }
