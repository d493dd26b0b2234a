package upstream

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"toolgate/config"
)

// sign returns the request, and its whole path, as they are to be sent now with an
// AWS signature. The path and the query mean what they did, but are escaped in the
// one way on which every server that checks signatures agrees.
func (e *encoder) sign(req *Request, path string, now time.Time) (*Request, string, error) {
	key, signed := e.awsKey, *req
	if key.IsS3() {
		path = reescapeS3Path(path)
	}
	signed.Query = reescapeQuery(req.Query)
	// Some servers check a signature against the address that X-Forwarded-* gives.
	signed.Header = without(req.Header, func(name string) bool {
		return name == "Authorization" || name == "X-Amz-Security-Token" || name != "X-Forwarded-For" && strings.HasPrefix(name, "X-Forwarded-")
	})
	for name, value := range e.injected {
		signed.Header.Set(name, value.Value())
	}
	sum := sha256.Sum256(req.Body)
	bodyHash := hex.EncodeToString(sum[:])
	signed.Header.Set("X-Amz-Content-Sha256", bodyHash)

	// A header that is signed must arrive as it left, so only those that AWS requires are.
	host := e.hostOf(req)
	covered := &http.Request{
		Method: req.Method, Host: host,
		URL: &url.URL{Opaque: "//" + host + path, RawQuery: strings.TrimPrefix(e.queryOf(&signed), "?")},
		Header: without(signed.Header, func(name string) bool {
			return !strings.HasPrefix(name, "X-Amz-") && name != "Content-Type" && name != "Content-Md5"
		}),
	}
	// A Signer that is kept would go on using a secret key after its file has changed.
	signer := v4.NewSigner(func(o *v4.SignerOptions) { o.DisableURIPathEscaping = key.IsS3() })
	if err := signer.SignHTTP(context.Background(), credentialsOf(key), covered, bodyHash, key.Service, key.Region, now); err != nil {
		return nil, "", err
	}
	maps.Copy(signed.Header, covered.Header)
	return &signed, path, nil
}

func credentialsOf(key *config.AWS) aws.Credentials {
	return aws.Credentials{AccessKeyID: key.AccessKey.Value(), SecretAccessKey: key.SecretKey.Value(), SessionToken: key.SessionToken.Value()}
}

// reescapeQuery keeps the order of a query's parameters.
func reescapeQuery(query string) string {
	pairs := strings.Split(query, "&")
	for i, pair := range pairs {
		name, value, hasValue := strings.Cut(pair, "=")
		if pairs[i] = reescape(name, url.QueryUnescape); hasValue {
			pairs[i] += "=" + reescape(value, url.QueryUnescape)
		}
	}
	return strings.Join(pairs, "&")
}

// reescapeS3Path takes %2F for the slash that it is in an object's key.
func reescapeS3Path(path string) string {
	return strings.ReplaceAll(reescape(path, url.PathUnescape), "%2F", "/")
}

// reescape escapes all but letters, digits and "-._~". Text with a % that starts no escape stands for itself.
func reescape(escaped string, unescape func(string) (string, error)) string {
	text, err := unescape(escaped)
	if err != nil {
		text = escaped
	}
	return strings.ReplaceAll(url.QueryEscape(text), "+", "%20")
}
