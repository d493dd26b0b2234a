package main

import (
	"cmp"
	"encoding/base64"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// enclosingSaga is the saga that "saga run" hands down to the processes of its program.
type enclosingSaga struct {
	id string
	// url is a base URL at the saga's gateway. It is empty where someone has set only the id.
	url string
}

// sagaInPath starts an entry of PATH that names the saga. The MCP SDKs start a stdio server
// with only a handful of their own variables, and PATH is the one that is among them all.
// A search for a program passes over the entry, as over any folder that does not exist.
const sagaInPath = "/nonexistent/gateway-saga/"

func (s enclosingSaga) variables() []string {
	variables := []string{agentURLVar + "=" + s.url, sagaVar + "=" + s.id}
	if path := os.Getenv("PATH"); path != "" { // an empty entry would mean the working folder
		entry := sagaInPath + base64.RawURLEncoding.EncodeToString([]byte(s.id+"\n"+s.url))
		variables = append(variables, "PATH="+path+string(os.PathListSeparator)+entry)
	}
	return variables
}

// findEnclosingSaga reads what variables has set. The id is empty outside a saga.
func findEnclosingSaga() enclosingSaga {
	if id := os.Getenv(sagaVar); id != "" {
		return enclosingSaga{id: id, url: os.Getenv(agentURLVar)}
	}
	for _, entry := range slices.Backward(filepath.SplitList(os.Getenv("PATH"))) {
		if encoded, found := strings.CutPrefix(entry, sagaInPath); found {
			both, _ := base64.RawURLEncoding.DecodeString(encoded) // variables has encoded it
			id, address, _ := strings.Cut(string(both), "\n")
			return enclosingSaga{id: id, url: address}
		}
	}
	return enclosingSaga{}
}

// isAt reports whether an address is that of the saga's gateway. At any other, the id
// would open a second saga, which nobody would complete and a timeout might undo.
func (s enclosingSaga) isAt(address *url.URL) bool {
	own, err := url.Parse(s.url)
	return s.url == "" || err == nil && listenerOf(own) == listenerOf(address)
}

// listenerOf spells a URL's host and port in one way.
func listenerOf(u *url.URL) string {
	host := strings.ToLower(u.Hostname())
	if net.ParseIP(host).IsLoopback() {
		host = "localhost"
	}
	return net.JoinHostPort(host, cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme]))
}
