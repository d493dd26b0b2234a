package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"sync/atomic"

	"toolgate/ledger"
)

const charge = `{"id":"ch_3PqLm2Xw","object":"charge","amount":120,"currency":"usd","status":"succeeded","paid":true}`

// service is the upstream: it reads each request, counts it, and answers at once.
type service struct {
	*httptest.Server
	reads, writes atomic.Int64
	// refunds counts those writes that are undos.
	refunds atomic.Int64
}

func newService() *service {
	s := &service{}
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			s.reads.Add(1)
		} else {
			s.writes.Add(1)
		}
		if r.URL.Path == "/refunds" {
			s.refunds.Add(1)
		}
		_, _ = io.Copy(io.Discard, r.Body)
		w.Header()["Content-Type"] = []string{"application/json"}
		_, _ = io.WriteString(w, charge)
	}))
	return s
}

// countEvents counts the entries of each kind in a gateway's ledger.
func (r *rig) countEvents(gateway *server) (map[ledger.Event]int64, error) {
	export := exec.CommandContext(r.ctx, r.binary, "ledger", "export", "-c", gateway.config)
	export.Dir, export.Stderr = gateway.dir, os.Stderr
	out, err := export.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := export.Start(); err != nil {
		return nil, err
	}
	events := map[ledger.Event]int64{}
	lines := bufio.NewScanner(out)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		_, rest, _ := bytes.Cut(lines.Bytes(), []byte(`"event":"`))
		event, _, _ := bytes.Cut(rest, []byte(`"`))
		events[ledger.Event(event)]++
	}
	return events, export.Wait()
}

// audit stops a gateway, and checks what its upstream counted against its ledger.
func (r *rig) audit(gateway *server) error {
	gateway.stop()
	events, err := r.countEvents(gateway)
	if err != nil {
		return err
	}
	reads, writes := gateway.service.reads.Load(), gateway.service.writes.Load()
	fmt.Printf("%s: the upstream counted %d writes and %d reads; the ledger has %d sent, %d succeeded and %d read.\n",
		gateway.name, writes, reads, events[ledger.CallSending], events[ledger.CallSucceeded], events[ledger.CallRead])
	// A read that its client cut off is recorded, whether or not it arrived.
	if writes != events[ledger.CallSending] || writes != events[ledger.CallSucceeded] || reads > events[ledger.CallRead] {
		return fmt.Errorf("%s: the upstream and the ledger disagree", gateway.name)
	}
	if reads+writes < gateway.answered {
		return fmt.Errorf("%s: of %d answers, some never came from the upstream", gateway.name, gateway.answered)
	}
	verify := exec.CommandContext(r.ctx, r.binary, "ledger", "verify", "-c", gateway.config)
	verify.Dir, verify.Stdout, verify.Stderr = gateway.dir, os.Stdout, os.Stderr
	return verify.Run()
}
