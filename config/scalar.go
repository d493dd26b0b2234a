package config

import (
	"errors"
	"fmt"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const mustBeSet = "%s %q is part of the policy, which cannot be read without its value; set it"

var (
	durationDays = regexp.MustCompile(`^([0-9]+(?:\.[0-9]+)?)d([0-9].*)?$`)
	sizeSyntax   = regexp.MustCompile(`(?i)^[0-9]+(\.[0-9]+)? ?([kmgt]i?b|b)?$`)
	wholeNumber  = regexp.MustCompile(`^(0|[1-9][0-9]*)$`)

	errDuration = errors.New("not a duration; write a number and its unit (ms, s, m, h or d), as in 30s")
)

// ParseDuration is time.ParseDuration with "d" for 24 hours, and no negatives.
func ParseDuration(text string) (time.Duration, error) {
	hours, rest := "0", text
	if m := durationDays.FindStringSubmatch(text); m != nil {
		hours, rest = m[1], "0s"+m[2]
	}
	days, daysErr := time.ParseDuration(hours + "h")
	duration, err := time.ParseDuration(rest)
	if daysErr != nil || err != nil || duration < 0 || days > (math.MaxInt64-duration)/24 {
		return 0, errDuration
	}
	return days*24 + duration, nil
}

func parseSize(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || !sizeSyntax.MatchString(text) || size > 1<<40 {
		return 0, errors.New("not a size up to 1TiB; write a number and its unit, as in 512KB or 10MiB")
	}
	return int64(size), nil
}

func parseCount(text string, f field) (int64, error) {
	count, err := strconv.ParseInt(text, 10, 32)
	if f.is(optStatus) && (count < 100 || count > 599) {
		return 0, errors.New("not an HTTP status; write a number from 100 to 599")
	}
	if err != nil || !wholeNumber.MatchString(text) {
		return 0, errors.New("not a whole number in range; write plain digits, as in 1000")
	}
	return count, nil
}

// scalar reads text, a word, a switch or a quantity. Its messages quote what
// was typed, never what that expanded to.
func (d *decoder) scalar(v reflect.Value, n *node, f field) bool {
	text, ok := d.text(n, f)
	choice, isEnum := v.Interface().(enum)
	if !ok {
		return false
	}
	if text.unset && (isEnum || v.Kind() != reflect.String) {
		// An unset ${NAME} is tolerated in a duration or a size that has a default,
		// which then applies. A level, count or switch must be set.
		if v.Kind() != reflect.Int64 || f.fallback == "" {
			d.rejectf(n, mustBeSet, f.key, n.text)
		}
		return false
	}
	var err error
	switch {
	case isEnum:
		err = setChoice(v, choice.choices(), text.value)
	case v.Kind() == reflect.String && f.is(optPath):
		v.SetString(d.resolve(text.value))
	case v.Kind() == reflect.String:
		v.SetString(text.value)
	case v.Kind() == reflect.Bool:
		err = setSwitch(v, text.value)
	default:
		err = setQuantity(v, text.value, f)
	}
	if err != nil {
		d.rejectf(n, "%s %q is %v", f.key, n.text, err)
	}
	return err == nil
}

func setChoice(v reflect.Value, choices []string, text string) error {
	if !slices.Contains(choices, text) {
		return fmt.Errorf("unknown%s", remedy(text, choices))
	}
	if level, ok := v.Addr().Interface().(*Level); ok {
		return level.UnmarshalText([]byte(text))
	}
	v.SetString(text)
	return nil
}

func setSwitch(v reflect.Value, text string) error {
	value := typedAs(text)
	if value.Kind != Bool {
		return errors.New("not a boolean; write true or false")
	}
	v.SetBool(value.Text == "true")
	return nil
}

func setQuantity(v reflect.Value, text string, f field) (err error) {
	var quantity int64
	switch v.Interface().(type) {
	case time.Duration:
		var duration time.Duration
		duration, err = ParseDuration(text)
		quantity = int64(duration)
	case Size:
		quantity, err = parseSize(text)
	default:
		quantity, err = parseCount(text, f)
	}
	if err != nil {
		return err
	}
	if quantity == 0 && !f.is(optZero) {
		return errors.New("too small; it must be more than zero")
	}
	v.SetInt(quantity)
	return nil
}

func isBlank(text string) bool { return strings.TrimSpace(text) == "" }
