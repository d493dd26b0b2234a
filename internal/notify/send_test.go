package notify

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"toolgate/config"
	"toolgate/internal/records"
)

func TestFailuresSayWhatToDoAndNameNoAddress(t *testing.T) {
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		switch r.URL.Path {
		case "/moved":
			http.Redirect(w, r, "/fine", http.StatusTemporaryRedirect)
		case "/gone":
			w.WriteHeader(http.StatusGone)
		case "/busy":
			w.Header().Set("Retry-After", r.URL.RawQuery)
			w.WriteHeader(http.StatusTooManyRequests)
		case "/broken":
			panic(http.ErrAbortHandler)
		case "/slow":
			<-r.Context().Done()
		}
	}))
	defer mock.Close()
	untrusted := httptest.NewTLSServer(nil)
	defer untrusted.Close()
	sender := newSender()
	defer sender.Close()

	for address, want := range map[string]failure{
		mock.URL + "/fine":             {},
		mock.URL + "/moved":            {Reason: "it answered 307"},
		mock.URL + "/gone":             {Reason: "it answered 410", Gone: true},
		mock.URL + "/busy?30":          {Reason: "it answered 429", Wait: 30 * time.Second},
		mock.URL + "/busy?99999999999": {Reason: "it answered 429", Wait: time.Hour},
		mock.URL + "/busy?-1":          {Reason: "it answered 429"},
		mock.URL + "/broken":           {Reason: "the connection broke, or the answer was not HTTP"},
		mock.URL + "/slow":             {Reason: "it did not answer in time"},
		mock.URL + "/%zz":              {Reason: "its url is not an address"},
		untrusted.URL:                  {Reason: "its certificate is not trusted"},
	} {
		to := &config.Destination{URL: config.NewSecret(address), Format: config.Slack, Timeout: time.Minute}
		if strings.HasSuffix(address, "/slow") {
			to.Timeout = 20 * time.Millisecond
		}
		var got failure
		if failure := sender.Send(t.Context(), to, "msg_1", records.Notice{Event: config.CallHeld}, ""); failure != nil {
			got = *failure
		}
		if got != want {
			t.Errorf("%s: got %+v, want %+v", address, got, want)
		}
	}
}

func TestBackoffGrowsToAnHour(t *testing.T) {
	for attempts, want := range map[int]time.Duration{1: time.Second, 2: 3 * time.Second, 8: 2187 * time.Second, 9: time.Hour, 1 << 30: time.Hour} {
		if got := retryPause(attempts); got != want {
			t.Errorf("after %d attempts: got %v, want %v", attempts, got, want)
		}
	}
}

func TestManyFieldsFitSlacksSections(t *testing.T) {
	full := records.Notice{
		Event: config.CallApproved, State: "approved", Agent: "a", Tenant: "t", Environment: "e", Upstream: "u", Tool: "t", Risk: "high",
		Reasons: []string{"R"}, Saga: "s", Cause: "reviewer", ExpiresAt: time.Now(), Session: "s", User: "u",
	}
	if blocks := forSlack(full, "").Blocks; len(blocks) != 4 || len(blocks[1].Fields) != 10 || len(blocks[2].Fields) != 3 {
		t.Errorf("got %+v", blocks)
	}
}

func TestLongTextFitsSlacksLimits(t *testing.T) {
	long := strings.Repeat("&", 10_000)
	details := forSlack(records.Notice{Event: config.CallHeld, Summary: long, Environment: long}, "").Blocks[1]
	for limit, text := range map[int]string{3000: details.Text.Text, 2000: details.Fields[0].Text} {
		if utf8.RuneCountInString(text) > limit || !strings.HasSuffix(text, "&amp;…") {
			t.Errorf("under a limit of %d: %d characters, ending in %q", limit, utf8.RuneCountInString(text), text[len(text)-10:])
		}
	}
}
