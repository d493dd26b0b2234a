package main

import (
	"bufio"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/sync/errgroup"

	"toolgate/internal/call"
	"toolgate/internal/wire"
)

// usualAgent is the token of the agent that every config has.
const usualAgent = "a-token-for-the-benchmark"

// errPaused is for a write that a pause has turned away.
var errPaused = errors.New("the agent is paused")

// writeOnce makes a new write as the agent with a token. Any answer but a success is an error.
func writeOnce(transport http.RoundTripper, gateway *server, agent string) (call.ID, error) {
	_, id, err := send(transport, gateway, agent, writes)
	return id, err
}

// send is writeOnce for any workload. It returns the status too, which is 0 if there was no answer.
func send(transport http.RoundTripper, gateway *server, agent string, w workload) (status int, _ call.ID, _ error) {
	token := rand.Text()
	method, path, _ := strings.Cut(w.line, " ")
	req, err := http.NewRequest(method, "http://"+gateway.address+path, strings.NewReader(strings.Replace(w.body, fresh, token, 1)))
	if err != nil {
		return 0, "", err
	}
	req.Header = http.Header{"Gateway-Token": {agent}, "Idempotency-Key": {token}, "Content-Type": {"application/json"}}
	answer, err := transport.RoundTrip(req)
	if err != nil {
		return 0, "", err
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	switch {
	case answer.StatusCode == http.StatusLocked:
		err = errPaused
	case answer.StatusCode != http.StatusOK:
		err = fmt.Errorf("a write got %d: %s", answer.StatusCode, body)
	}
	return answer.StatusCode, call.ID(answer.Header.Get(wire.CallHeader)), err
}

// writers is how many of writeMany's writes are under way at a time.
const writers = 64

func newTransport() *http.Transport { return &http.Transport{MaxIdleConnsPerHost: writers} }

func writeMany(transport http.RoundTripper, gateway *server, agent string, n int) ([]call.ID, error) {
	var group errgroup.Group
	group.SetLimit(writers)
	ids := make([]call.ID, n)
	for i := range ids {
		group.Go(func() (err error) {
			ids[i], err = writeOnce(transport, gateway, agent)
			return err
		})
	}
	return ids, group.Wait()
}

var announced = regexp.MustCompile(`Reviewers: (\S+)`)

// askAdmin sends the admin listener a request as a reviewer. Any answer but a success is an error.
func askAdmin(gateway *server, method, path, body string) (string, error) {
	log, err := os.Open(filepath.Join(gateway.dir, "log"))
	if err != nil {
		return "", err
	}
	defer log.Close()
	var address []string
	for lines := bufio.NewScanner(log); address == nil && lines.Scan(); { // the first calls may have been logged before it
		address = announced.FindStringSubmatch(lines.Text())
	}
	if address == nil {
		return "", errors.New("the gateway has not said where its admin listener is")
	}
	req, err := http.NewRequest(method, address[1]+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	req.Header = http.Header{"Authorization": {"Bearer a-reviewer-who-never-decides"}, "Content-Type": {"application/json"}}
	answer, err := http.DefaultClient.Do(req)
	if err != nil {
		return "", err
	}
	defer answer.Body.Close()
	page, err := io.ReadAll(answer.Body)
	if err == nil && answer.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s got %d: %.500s", method, path, answer.StatusCode, page)
	}
	return string(page), err
}
