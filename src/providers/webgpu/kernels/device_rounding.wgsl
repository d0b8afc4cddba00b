// For a device whose own function rounds as f16_bits does, at a fortieth of the cost.

fn quad_as_halves(quad: vec4f) -> vec2u { return vec2u(pack2x16float(quad.xy), pack2x16float(quad.zw)); }
