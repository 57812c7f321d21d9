"""The hash by which CatBoost knows a category label: the low half of CityHash64, version 1.0."""

from treeio.layout.features import Label

_MASK = 2**64 - 1
_K0, _K1, _K2, _K3 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F, 0xC949D7C7509E6557


def label_hash(label: Label) -> int:
    """The hash of a label's text, so that 7, 7.0 and "7" agree. A boolean is 0 or 1."""
    whole = isinstance(label, bool) or (isinstance(label, float) and label.is_integer())
    data = str(int(label) if whole else label).encode(errors="surrogatepass")
    size = len(data)
    digest = _up_to_16 if size <= 16 else _up_to_32 if size <= 32 else _up_to_64 if size <= 64 else _long
    return digest(data) & 0xFFFFFFFF


def _word(data: bytes, start: int, size: int = 8) -> int:
    return int.from_bytes(data[start : start + size or None], "little")


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << (64 - bits)) & _MASK


def _mix(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _join(low: int, high: int) -> int:
    factor = 0x9DDFEA08EB382D69
    return _mix((high ^ _mix((low ^ high) * factor)) * factor) * factor & _MASK


def _up_to_16(data: bytes) -> int:
    size = len(data)
    if size > 8:
        return _join(_word(data, 0), _rotate(_word(data, -8) + size, size)) ^ _word(data, -8)
    if size >= 4:
        return _join(size + (_word(data, 0, 4) << 3), _word(data, -4, 4))
    if size:
        return _mix((data[0] + (data[size >> 1] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K3) * _K2
    return _K2


def _up_to_32(data: bytes) -> int:
    a, b, c, d = _word(data, 0) * _K1, _word(data, 8), _word(data, -8) * _K2, _word(data, -16) * _K0
    return _join(_rotate(a - b, 43) + _rotate(c, 30) + d, a + _rotate(b ^ _K3, 20) - c + len(data))


def _up_to_64(data: bytes) -> int:
    def half(a: int, z: int, start: int) -> tuple[int, int]:
        b, c = _rotate(a + z, 52), _rotate(a, 37) + _rotate(a + _word(data, start), 7)
        a += _word(data, start) + _word(data, start + 8)
        return a + z, b + _rotate(a, 31) + c

    v = half(_word(data, 0) + (len(data) + _word(data, -16)) * _K0, _word(data, 24), 8)
    w = half(_word(data, 16) + _word(data, -32), _word(data, -8), -24)
    return _mix(_mix((v[0] + w[1]) * _K2 + (w[0] + v[1]) * _K0) * _K0 + v[1]) * _K2


def _long(data: bytes) -> int:
    def absorb(start: int, a: int, b: int) -> tuple[int, int]:
        first, second, third, last = (_word(data, start + offset) for offset in range(0, 32, 8))
        a += first
        total = a + second + third
        return (total + last) & _MASK, (_rotate(b + a + last, 21) + _rotate(total, 44) + a) & _MASK

    size = len(data)
    x, y, z = _word(data, 0), _word(data, -16) ^ _K1, _word(data, -56) ^ _K0
    v, w = absorb(size - 64, size, y), absorb(size - 32, size * _K1, _K0)
    z += _mix(v[1]) * _K1
    x, y = _rotate(z + x, 39) * _K1, _rotate(y, 33) * _K1
    for start in range(0, size - 64, 64):
        x = _rotate(x + y + v[0] + _word(data, start + 16), 37) * _K1 ^ w[1]
        y = _rotate(y + v[1] + _word(data, start + 48), 42) * _K1 ^ v[0]
        z = _rotate(z ^ w[0], 33)
        v, w = absorb(start, v[1] * _K1, x + w[0]), absorb(start + 32, z + w[1], y)
        x, z = z, x
    return _join(_join(v[0], w[0]) + _mix(y) * _K1 + z, _join(v[1], w[1]) + x)
