package urlrule

import (
	"strings"
	"testing"

	"toolgate/config"
	"toolgate/internal/dev/findingtest"
)

func TestListedHosts(t *testing.T) {
	hosts := []string{"API.example.com", "*.example.org", "bücher.example", "alt.example.com:8443", "wiki.internal"}
	findingtest.Run(t, findingtest.Must(t, New, config.Rule{Hosts: hosts}), true, findingtest.Table{
		"": {
			"https://api.example.com", "HTTPS://Api.Example.COM./a?b=c@d", "https://api.example.com:443/", "https://a.b.example.org/%20",
			"https://a_b.example.org", "https://bücher.example/", "https://xn--bcher-kva.example/", "https://alt.example.com:8443/",
			"https://wiki.internal/é",
		},
		"URL_INVALID": {
			"", "api.example.com/x", "//api.example.com", "https:api.example.com", "https:///api.example.com", "https://",
			"https://api.example.com@other.test", "https://@api.example.com", "https://api.example.com/#", " https://api.example.com",
			`https://other.test\.example.org`, "https://api.exa\tmple.com", "https://api.example.com..", "https://.example.org",
			"https://other.test%2f.example.org", "https://other.test／.example.org", "https://ａpi.example.com", "https://faß.example.org",
			"https://api.example.com:0", "https://api.example.com:65979", "https://other.test;.example.org", "https://a:1:443/",
			"https://api.example.com/" + strings.Repeat("a", maxBytes), "https://" + strings.Repeat("a.", 130) + "example.org",
		},
		"URL_HTTPS_REQUIRED":                      {"http://api.example.com", "http://api.example.com:80", "ftp://api.example.com"},
		"URL_HTTPS_REQUIRED URL_INVALID":          {"file:///notes.txt", "javascript:void(0)"},
		"URL_HTTPS_REQUIRED URL_HOST_NOT_ALLOWED": {"http://other.test"},
		"URL_PORT_NOT_ALLOWED":                    {"https://api.example.com:8443", "https://alt.example.com:80"},
		"URL_HOST_NOT_ALLOWED": {
			"https://example.org", "https://badexample.org", "https://api.example.com.other.test", "https://x.api.example.com",
			"https://other.test/api.example.com", "https://other.test?.example.org", "https://аpi.example.com",
		},
		"URL_INTERNAL_TARGET URL_HOST_NOT_ALLOWED": {"https://127.0.0.1", "https://localhost"},
	})
}

func TestAnyHost(t *testing.T) {
	findingtest.Run(t, findingtest.Must(t, New, config.Rule{}), true, findingtest.Table{
		"": {"https://example.com", "https://1.example.com", "https://0xample.com", "https://notlocalhost.com"},
		"URL_INTERNAL_TARGET": {
			"https://LOCALHOST.", "https://a.localhost", "https://ⓛocalhost", "https://127.1", "https://2130706433", "https://0x7F000001",
			"https://0177.0.0.1.", "https://127.0.0.0x1", "https://0", "https://１２７。０。０。１", "https://[::1]", "https://[::ffff:127.0.0.1]:443",
			"https://[fe80::1%25eth0]", "https://192.0.2.1", "https://db", "https://db.internal", "https://printer.local",
		},
	})
}

func TestBadHostEntries(t *testing.T) {
	for _, entry := range []string{"", "*", "https://example.com", "example.com/a", "a.*.com", "*example.com", "u@example.com", "*.0.0.1"} {
		if _, err := New(config.Rule{Hosts: []string{entry}}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}
