package request

import (
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"
)

const (
	// maxDecimalDigits bounds a decimal's significant digits and its exponent,
	// so that arithmetic on it stays quick.
	maxDecimalDigits = 1000
	// maxExponentDigits keeps an exponent, and a body's length added to it, within an int64.
	maxExponentDigits = 18
)

// number is digits × 10^exponent. digits has no zero at either end, and so is
// empty for zero.
type number struct {
	negative bool
	digits   string
	exponent int64
}

// parseNumber reads JSON's syntax for numbers, in linear time.
func parseNumber(text string) (n number, ok bool) {
	text, n.negative = strings.CutPrefix(text, "-")
	whole := text[:countDigits(text)]
	if whole == "" || len(whole) > 1 && whole[0] == '0' {
		return number{}, false
	}
	text = text[len(whole):]

	var fraction string
	if rest, found := strings.CutPrefix(text, "."); found {
		if fraction = rest[:countDigits(rest)]; fraction == "" {
			return number{}, false
		}
		text = rest[len(fraction):]
	}
	if text != "" {
		if text[0] != 'e' && text[0] != 'E' || len(strings.TrimLeft(text[1:], "+-0")) > maxExponentDigits {
			return number{}, false
		}
		var err error
		if n.exponent, err = strconv.ParseInt(text[1:], 10, 64); err != nil {
			return number{}, false
		}
	}

	all := strings.TrimLeft(whole+fraction, "0")
	if n.digits = strings.TrimRight(all, "0"); n.digits == "" {
		return number{}, true
	}
	n.exponent += int64(len(all) - len(n.digits) - len(fraction))
	return n, true
}

func countDigits(text string) int {
	i := 0
	for i < len(text) && '0' <= text[i] && text[i] <= '9' {
		i++
	}
	return i
}

// ParseDecimal reads a number spelled as in JSON, exactly. It rejects other
// spellings ("5,000", "010", "NaN"), and numbers with more than 1,000
// significant digits or an exponent beyond ±1,000.
func ParseDecimal(text string) (*apd.Decimal, bool) {
	n, ok := parseNumber(text)
	if !ok || len(n.digits) > maxDecimalDigits || n.exponent > maxDecimalDigits || n.exponent < -maxDecimalDigits {
		return nil, false
	}
	d := &apd.Decimal{Negative: n.negative, Exponent: int32(n.exponent)}
	if n.digits != "" {
		d.Coeff.SetString(n.digits, 10)
	}
	return d, true
}

// appendTo lays the number out as RFC 8785 does, with all of its digits.
func (n number) appendTo(dst []byte) []byte {
	const zeros = "000000000000000000000"
	if n.digits == "" {
		return append(dst, '0')
	}
	if n.negative {
		dst = append(dst, '-')
	}
	// point is how many digits stand before the decimal point.
	switch point := int64(len(n.digits)) + n.exponent; {
	case point > 21 || point <= -6:
		dst = append(dst, n.digits[0])
		if len(n.digits) > 1 {
			dst = append(append(dst, '.'), n.digits[1:]...)
		}
		if dst = append(dst, 'e'); point > 0 {
			dst = append(dst, '+')
		}
		return strconv.AppendInt(dst, point-1, 10)
	case n.exponent >= 0:
		return append(append(dst, n.digits...), zeros[:n.exponent]...)
	case point > 0:
		return append(append(append(dst, n.digits[:point]...), '.'), n.digits[point:]...)
	default:
		return append(append(append(dst, "0."...), zeros[:-point]...), n.digits...)
	}
}
