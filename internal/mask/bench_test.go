package mask

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// BenchmarkAnswer masks a list of customers, each with two fields and one token to hide.
func BenchmarkAnswer(b *testing.B) {
	record := `{"id":"cus_1029384756","name":"Ann Example","email":"ann@shop.example","ssn":"078-05-1120","balance":1250,"tags":["new","europe"],` +
		`"cards":[{"brand":"visa","number":"4242424242424242"}],"note":"She asked about her last order, and pasted ` + token + ` by mistake."}`
	fields := []string{"response.ssn", "response.cards.#.number"}
	for _, c := range []struct {
		name, media, before, each, after string
		mask                             []string
	}{
		{"fields", "application/json", "[", record + ",", "{}]", fields},
		{"secrets", "application/json", "[", record + ",", "{}]", []string{"secrets"}},
		{"both", "application/json", "[", record + ",", "{}]", append(fields, "secrets")},
		{"both-events", "text/event-stream", "", "data: " + record + "\n\n", "", append(fields, "secrets")},
	} {
		for _, mebibytes := range []int{1, 10} {
			b.Run(fmt.Sprintf("%s/%dMiB", c.name, mebibytes), func(b *testing.B) {
				m, body := masker(b, c.mask...), []byte(c.before+strings.Repeat(c.each, mebibytes<<20/len(c.each))+c.after)
				b.SetBytes(int64(len(body)))
				b.ReportAllocs()
				for b.Loop() {
					masked, err := m.Response(b.Context(), &http.Response{
						Header: http.Header{"Content-Type": {c.media}}, ContentLength: int64(len(body)), Body: io.NopCloser(bytes.NewReader(body)),
					})
					if err != nil {
						b.Fatal(err)
					}
					if _, err := io.Copy(io.Discard, masked.Body); err != nil {
						b.Fatal(err)
					}
					masked.Body.Close()
				}
			})
		}
	}
}
