package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"toolgate/internal/login"
)

var errNoCallback = errors.New("the browser did not come back")

// callbackServer is where the browser comes back to with a login's code.
type callbackServer struct {
	url    *url.URL
	server *http.Server
	// returns has what the browser, or a paste, has brought. Ended is closed when nobody reads it any more.
	returns chan browserReturn
	ended   chan struct{}
}

type browserReturn struct {
	query string
	// outcome takes one sentence for the browser to show.
	outcome chan string
}

func listenForCallback(given string) (*callbackServer, error) {
	address, err := login.ParseCallback(given)
	if err != nil {
		return nil, usageError("--callback: %w", err)
	}
	listener, err := net.Listen("tcp", address.Host)
	if err != nil {
		return nil, fmt.Errorf("%w; free that port, or give another in --callback", err)
	}
	address.Host = net.JoinHostPort(address.Hostname(), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	c := &callbackServer{url: address, returns: make(chan browserReturn), ended: make(chan struct{})}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = c.server.Serve(listener) }() // it fails only when it is closed
	return c, nil
}

func (c *callbackServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.Trim(r.URL.Path, "/") != strings.Trim(c.url.Path, "/") {
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	fmt.Fprintln(w, c.deliver(r.URL.RawQuery))
}

// deliver hands a callback's query to await, and returns what came of it.
func (c *callbackServer) deliver(query string) (outcome string) {
	back := browserReturn{query: query, outcome: make(chan string, 1)}
	select {
	case c.returns <- back:
		return <-back.outcome
	case <-c.ended:
		return "This login is over."
	}
}

// readPastes delivers each address that is pasted, for a browser that cannot reach this machine.
func (c *callbackServer) readPastes(in io.Reader) {
	for lines := bufio.NewScanner(in); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) != "" {
			c.deliver(queryOfPaste(lines.Text()))
		}
	}
}

func queryOfPaste(line string) string {
	line, _, _ = strings.Cut(strings.Trim(line, " \t\r\"'<>"), "#")
	_, query, _ := strings.Cut(line, "?")
	return query
}

// await calls finish with the first answer to the login at an address. Any other is turned
// away and ends nothing, since every page in the browser can make it visit the callback.
func (c *callbackServer) await(ctx context.Context, cmd *cobra.Command, address string, finish func(query string) error) error {
	go c.readPastes(cmd.InOrStdin())
	_, asked, _ := strings.Cut(address, "?")
	for {
		select {
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.DeadlineExceeded) {
				return errNoCallback
			}
			return errors.New("interrupted; nothing has changed")
		case back := <-c.returns:
			if stateIn(back.query) != stateIn(asked) {
				const stray = "That is not this login's answer: its state is missing or another's. Open the printed address, and use the whole address at which it ends."
				fmt.Fprintln(cmd.ErrOrStderr(), stray)
				back.outcome <- stray
				continue
			}
			err := finish(back.query)
			if err != nil {
				back.outcome <- "Toolgate's login ended with an error: " + err.Error()
			} else {
				back.outcome <- "Toolgate is logged in. You can close this page."
			}
			return err
		}
	}
}

func stateIn(query string) string {
	values, _ := url.ParseQuery(query) // it has all that could be read
	return values.Get("state")
}

// close lets the browser have its page first.
func (c *callbackServer) close() {
	close(c.ended)
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.server.Shutdown(ctx) // a browser may keep a spare connection open
}

// plainAddress is what may be handed to an opener. The authorization server has chosen the address,
// and an opener starts whatever program its scheme names, or passes it through a shell.
var plainAddress = regexp.MustCompile(`^https?://([\w.-]+|\[[\da-fA-F:]+])(:\d+)?[\w./~%:-]*\?[\w./~%:=&+-]*$`)

// openBrowser tries, and no more: the address has been printed.
func openBrowser(address string) {
	opener := []string{"xdg-open"}
	switch chosen := os.Getenv("BROWSER"); {
	case chosen != "":
		opener = []string{chosen}
	case runtime.GOOS == "darwin":
		opener = []string{"open"}
	case runtime.GOOS == "windows":
		opener = []string{"rundll32", "url.dll,FileProtocolHandler"}
	}
	go func() { _ = exec.Command(opener[0], append(opener[1:], address)...).Run() }()
}
