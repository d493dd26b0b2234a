package ledger

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"toolgate/config"
)

const (
	postTimeout = 10 * time.Second
	postRetry   = 2 * time.Second
	// lastPostTimeout is how long a witness can delay shutdown.
	lastPostTimeout = 2 * time.Second
)

// witness posts checkpoints to a URL, on its own goroutine so that sealing never
// waits for it. If the URL is slow, only the newest checkpoint is posted, since it
// covers all the earlier entries.
type witness struct {
	url     config.Secret
	trouble outage
	newest  atomic.Pointer[string]
	wake    chan struct{}
	running context.Context
	stop    context.CancelFunc
}

func newWitness(address config.Secret, log zerolog.Logger) *witness {
	w := &witness{url: address, trouble: outage{log: log, job: "posting checkpoints to ledger.witness"}, wake: make(chan struct{}, 1)}
	w.running, w.stop = context.WithCancel(context.Background())
	w.newest.Store(new(""))
	return w
}

// offer never blocks.
func (w *witness) offer(signed string) {
	if *w.newest.Swap(&signed) != signed {
		select {
		case w.wake <- struct{}{}:
		default:
		}
	}
}

// run posts until stop is called, and then tries once more.
func (w *witness) run() {
	if !w.url.IsSet() {
		return
	}
	client := &http.Client{
		Transport:     &http.Transport{Proxy: http.ProxyFromEnvironment},
		Timeout:       postTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	defer client.CloseIdleConnections()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	context.AfterFunc(w.running, func() { time.AfterFunc(lastPostTimeout, cancel) })

	var posted string
	var retry <-chan time.Time
	for last := false; !last; {
		select {
		case <-w.wake:
		case <-retry:
		case <-w.running.Done():
			last = true
		}
		if signed := *w.newest.Load(); signed != posted {
			err := w.post(ctx, client, signed)
			if w.trouble.report(err); err != nil {
				retry = time.After(postRetry)
			} else {
				posted = signed
			}
		}
	}
}

func (w *witness) post(ctx context.Context, client *http.Client, signed string) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.url.Value(), strings.NewReader(signed))
	if err != nil {
		return errors.New("it is not a URL")
	}
	req.Header.Set("Content-Type", "text/plain; charset=utf-8")
	resp, err := client.Do(req)
	if err != nil {
		// The outer error quotes the URL, which may hold a token.
		if outer, ok := errors.AsType[*url.Error](err); ok {
			return outer.Err
		}
		return err
	}
	resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("it answered %d", resp.StatusCode)
	}
	return nil
}

// outage logs when a repeated job starts to fail, and when it works again.
type outage struct {
	log     zerolog.Logger
	job     string
	failing bool
}

func (o *outage) report(err error) {
	switch {
	case err != nil && !o.failing:
		o.log.Error().Err(err).Msg(o.job + " failed")
	case err == nil && o.failing:
		o.log.Info().Msg(o.job + " works again")
	}
	o.failing = err != nil
}
