package config

import (
	"net"
	"net/url"
	"strings"
	"time"
)

// Admin is the listener for people: the pages, the admin API and metrics.
type Admin struct {
	// Listen defaults to 127.0.0.1:8081.
	Listen string `yaml:"listen" default:"127.0.0.1:8081"`
	// URL is where people reach the pages, for links. Default: from Listen.
	URL URL `yaml:"url"`
	// TLS makes the listener speak HTTPS.
	TLS *ListenerTLS `yaml:"tls"`
	// Session is how long a sign-in lasts. Default 12h.
	Session time.Duration `yaml:"session" default:"12h"`

	urlGiven bool
}

func (a *Admin) check(d *decoder, n *node) {
	a.urlGiven = n.has("url")
	if d.claimSocket(a.Listen, n.get("listen"), "admin.listen") {
		a.Move(a.Listen)
	}
}

// PublicURL is where people reach a listener that has opened at the given URL.
func (a *Admin) PublicURL(opened string) string {
	if a.urlGiven && a.URL.Text != "" {
		return strings.TrimRight(a.URL.Text, "/")
	}
	return opened
}

// Move changes the listener's address, and with it a URL that was not given.
func (a *Admin) Move(listen string) {
	if a.Listen = listen; a.urlGiven {
		return
	}
	a.URL = URL{}
	// With port 0, or none, the address is known only once the listener is open.
	host, port, _ := net.SplitHostPort(a.Listen)
	if strings.Trim(port, "0") == "" {
		return
	}
	if isWildcard(host) {
		host = "localhost"
	}
	address := &url.URL{Scheme: "http", Host: net.JoinHostPort(host, port)}
	if a.TLS != nil {
		address.Scheme = "https"
	}
	a.URL = URL{Text: address.String(), Parsed: address}
}
