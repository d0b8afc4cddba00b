using Item = $item;
using Summary = $x_type;

Item item_of($x_type element, u32) { return element; }

Summary finish(Item total) { return $mean ? Div(total, Item($length)) : total; }

#include rows
