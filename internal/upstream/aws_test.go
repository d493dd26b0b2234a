package upstream

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"toolgate/config"
)

func signerFor(t *testing.T, service string) *encoder {
	cfg := configFor(t, "https://examplebucket.s3.amazonaws.com")
	cfg.Auth = &config.Auth{AWS: &config.AWS{
		Region: "us-east-1", Service: service,
		AccessKey: config.NewSecret("AKIAIOSFODNN7EXAMPLE"), SecretKey: config.NewSecret("wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"),
	}}
	return must(newEncoder(cfg))
}

// The key, the requests and their signatures are the examples in S3's API reference.
func TestSignaturesAreThoseThatAWSPublishes(t *testing.T) {
	for query, want := range map[string]string{
		"lifecycle":           "fea454ca298b7da1c68078a5d1bdbfbbe0d65c699e0f91ac7a200a0136783543",
		"prefix=J&max-keys=2": "34b48302e7b5fa45bde8084f4b7868a86f0a534bc59db6670ed5711ef69dc6f7",
	} {
		agents := http.Header{"Authorization": {"dummy"}, "X-Amz-Date": {"yesterday"}, "X-Amz-Security-Token": {"dummy"}, "User-Agent": {"sdk"}}
		signed, _, err := signerFor(t, "s3").sign(&Request{Method: "GET", Query: query, Header: agents}, "/", time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC))
		if err != nil {
			t.Fatal(err)
		}
		if got := signed.Header["Authorization"]; len(got) != 1 || !strings.HasSuffix(got[0], "Signature="+want) || agents.Get("X-Amz-Date") != "yesterday" {
			t.Errorf("%s: got %q", query, got)
		}
	}
}

func TestASignedTargetMeansWhatItDid(t *testing.T) {
	for _, c := range []struct{ service, path, query, want string }{
		{"s3", "/b/a+b%20c(1)%7e%2fé", "", "/b/a%2Bb%20c%281%29~/%C3%A9?"},
		{"s3", "/b/100%252F", "z=2&z=1&uploads&p=a+b%2Bc/=;&q=5%", "/b/100%252F?z=2&z=1&uploads&p=a%20b%2Bc%2F%3D%3B&q=5%25"},
		{"lambda", "/functions/arn:aws%2Fx", "", "/functions/arn:aws%2Fx?"},
	} {
		signed, path, err := signerFor(t, c.service).sign(&Request{Method: "GET", Query: c.query}, c.path, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		if got := path + "?" + signed.Query; got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
