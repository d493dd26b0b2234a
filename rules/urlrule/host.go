package urlrule

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"toolgate/rules/internal/domain"
)

var errPort = errors.New("port is not between 1 and 65535")

// target is where a URL points.
type target struct {
	name    string // lower-case ASCII, without a trailing dot
	address bool   // an IP literal
	port    uint64 // 0 if not given
}

func readTarget(u *url.URL) (target, error) {
	var t target
	if u.Port() != "" {
		var err error
		if t.port, err = strconv.ParseUint(u.Port(), 10, 16); err != nil || t.port == 0 {
			return t, errPort
		}
	}
	typed := u.Hostname()
	if strings.HasPrefix(u.Host, "[") {
		address, err := netip.ParseAddr(typed)
		if err != nil {
			return t, fmt.Errorf("host %w", domain.ErrMalformed)
		}
		t.name, t.address = address.String(), true
		return t, nil
	}
	name, err := domain.Read(typed)
	t.name, t.address = name, name != "" && numeric(name[strings.LastIndex(name, ".")+1:])
	if err != nil && !t.address && !t.loopback() { // those two are reported as internal, however they are spelled
		return t, fmt.Errorf("host %w", err)
	}
	return t, nil
}

// numeric reports a last label that makes URL parsers and inet_aton read the whole host as an
// IPv4 address: 127.1, 2130706433, 0x7f000001, 0177.0.0.1.
func numeric(label string) bool {
	if digits, hex := strings.CutPrefix(label, "0x"); hex {
		return strings.Trim(digits, "0123456789abcdef") == ""
	}
	return strings.Trim(label, "0123456789") == ""
}

func (t target) loopback() bool {
	return t.under("localhost", "localhost.localdomain", "ip6-localhost", "ip6-loopback")
}

// private reports names that only a local resolver can answer.
func (t target) private() bool {
	return !strings.Contains(t.name, ".") || t.under("local", "localdomain", "internal", "home.arpa")
}

func (t target) under(parents ...string) bool {
	return slices.ContainsFunc(parents, func(parent string) bool { return strings.HasSuffix("."+t.name, "."+parent) })
}
