package upstream

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"testing"

	"toolgate/config"
)

// BenchmarkPost sends 1 KB from about 64 callers. The figures include the
// server, which shares the process.
func BenchmarkPost(b *testing.B) {
	const callers = 64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		_, _ = io.WriteString(w, `{"id":"ch_1"}`)
	}))
	defer server.Close()
	req := payment()
	req.Body = make([]byte, 1024)

	measure := func(name string, send func(context.Context) (*http.Response, error)) {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(max(1, callers/runtime.GOMAXPROCS(0)))
			b.RunParallel(func(pb *testing.PB) {
				ctx, cancel := context.WithCancel(b.Context())
				defer cancel()
				for pb.Next() {
					resp, err := send(ctx)
					if err == nil {
						_, err = io.Copy(io.Discard, resp.Body)
						resp.Body.Close()
					}
					if err != nil {
						b.Error(err)
						return
					}
				}
			})
		})
	}

	client := open(b, configFor(b, server.URL))
	measure("Client", func(ctx context.Context) (*http.Response, error) { return client.Send(ctx, req) })

	cfg := configFor(b, server.URL)
	cfg.Auth = &config.Auth{AWS: &config.AWS{Region: "eu-west-1", Service: "s3", AccessKey: config.NewSecret("key"), SecretKey: config.NewSecret("secret")}}
	signing := open(b, cfg)
	measure("Signed", func(ctx context.Context) (*http.Response, error) { return signing.Send(ctx, req) })

	transport := &http.Transport{MaxIdleConnsPerHost: 4 * callers, DisableCompression: true}
	defer transport.CloseIdleConnections()
	measure("Transport", func(ctx context.Context) (*http.Response, error) {
		out, err := http.NewRequestWithContext(ctx, req.Method, server.URL+req.Path, bytes.NewReader(req.Body))
		if err != nil {
			return nil, err
		}
		out.Header = req.Header
		return transport.RoundTrip(out)
	})
}
