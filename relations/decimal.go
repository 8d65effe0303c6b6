package relations

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// Decimal returns a quantity exactly, as a number with no suffix: "0.1" for 100m
// and "1073741824" for 1Gi. Equal quantities give equal text, which is not so of
// Quantity.String. More than 30 zeros become an exponent.
func Decimal(q resource.Quantity) string {
	digits, exponent := q.AsCanonicalBytes(make([]byte, 0, 24))
	return decimal(string(digits), int64(exponent))
}

const maxZeros = 30

// decimal spells digits × 10^exponent, where digits may have a sign.
func decimal(digits string, exponent int64) string {
	digits, negative := strings.CutPrefix(digits, "-")
	digits = strings.TrimLeft(digits, "0")
	short := strings.TrimRight(digits, "0")
	exponent += int64(len(digits) - len(short))

	var text string
	switch point := int64(len(short)) + exponent; {
	case short == "":
		return "0"
	case exponent > maxZeros || point < -maxZeros:
		text = short + "e" + strconv.FormatInt(exponent, 10)
	case exponent >= 0:
		text = short + strings.Repeat("0", int(exponent))
	case point > 0:
		text = short[:point] + "." + short[point:]
	default:
		text = "0." + strings.Repeat("0", int(-point)) + short
	}
	if negative {
		return "-" + text
	}
	return text
}
