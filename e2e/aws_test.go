package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"toolgate/internal/dev/gatetest"
	"toolgate/internal/refusal"
)

const bucketUpstream = `
reviewers: {alice: {token: alice-token}}
approvals: {high: {wait: 0s}}
agents: {bot: {token: bot-token}}
upstreams:
  s3:
    url: "${UPSTREAM}"
    headers: {X-Amz-Expected-Bucket-Owner: "1234"}
    mask: [secrets]
    auth: {aws: {region: eu-west-1, service: s3, access_key: real-key, secret_key: real-secret, session_token: real-session}}
`

const bucket = bucketUpstream + `tools:
  put:
    match: PUT /docs/{key...}
    before: GET /docs/{{path.key}}?tagging
    undo: DELETE /docs/{{path.key...}}
  put-locked: {match: "PUT /docs/locked/{key...}", risk: high}
`

// withOtherUpstream has none of the bucket's tools, and an upstream that is not signed for.
const withOtherUpstream = bucketUpstream + `  other: {url: "${UPSTREAM}"}
tools:`

var signature = regexp.MustCompile(`^AWS4-HMAC-SHA256 Credential=real-key/(\S+), SignedHeaders=(\S+), Signature=(\w+)$`)

// wantSigned checks each request's signature as AWS describes it, without the SDK.
func wantSigned(t *testing.T, secret string, hits ...gatetest.Hit) {
	t.Helper()
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	for _, hit := range hits {
		found := signature.FindStringSubmatch(hit.Header.Get("Authorization"))
		method, target, _ := strings.Cut(hit.Line, " ")
		address, err := url.ParseRequestURI(target)
		if found == nil || err != nil {
			t.Fatalf("%s has %v", hit.Line, hit.Header)
		}
		scope, names := found[1], strings.Split(found[2], ";")
		path := address.Path
		if !strings.Contains(scope, "/s3/") {
			path, _, _ = strings.Cut(target, "?")
		}
		canonical := []string{method, strings.ReplaceAll(escape(path), "%2F", "/"), strings.ReplaceAll(address.Query().Encode(), "+", "%20")}
		header := hit.Header.Clone()
		header.Set("Host", hit.Host)
		for name := range header {
			if strings.HasPrefix(name, "X-Amz-") && !slices.Contains(names, strings.ToLower(name)) {
				t.Errorf("%s: %s is not signed", hit.Line, name)
			}
		}
		for _, name := range names {
			canonical = append(canonical, name+":"+header.Get(name))
		}
		canonical = append(canonical, "", found[2], fmt.Sprintf("%x", sha256.Sum256([]byte(hit.Body))))
		toSign := fmt.Sprintf("AWS4-HMAC-SHA256\n%s\n%s\n%x", header.Get("X-Amz-Date"), scope, sha256.Sum256([]byte(strings.Join(canonical, "\n"))))
		sum := []byte("AWS4" + secret)
		for _, part := range append(strings.Split(scope, "/"), toSign) {
			mac := hmac.New(sha256.New, sum)
			mac.Write([]byte(part))
			sum = mac.Sum(nil)
		}
		equal(t, "the signature of "+hit.Line, found[3], fmt.Sprintf("%x", sum))
		equal(t, "its session token", header.Get("X-Amz-Security-Token"), "real-session")
	}
}

// fromSDK has the headers of an SDK's nth try, signed with a key that AWS does not know.
func fromSDK(accessKey string, n int, headers ...string) []string {
	return append(headers,
		"Authorization", fmt.Sprintf("AWS4-HMAC-SHA256 Credential=%s/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=%d", accessKey, n),
		"X-Amz-Date", fmt.Sprintf("20260101T00000%dZ", n), "X-Amz-Security-Token", fmt.Sprint("dummy-", n),
		"Amz-Sdk-Invocation-Id", fmt.Sprint(n), "Amz-Sdk-Request", fmt.Sprint("attempt=", n))
}

func TestACallItsSnapshotAndItsUndoAreSigned(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, func(w http.ResponseWriter, _ *http.Request) {
		gatetest.JSON(w, 200, `{"keys":"real-key real-secret real-session"}`)
	})
	g := gatetest.Start(t, up, bucket)
	answer := g.Send("PUT /s3/docs/a+b%2Fc%20(1)=é.txt?x-id=Put+Object", "2\r\nhi\r\n0\r\nx-amz-checksum-crc32:2JMqrA==\r\n\r\n", fromSDK("bot-token", 1,
		saga, "s", "Content-Type", "text/plain", "Content-Encoding", "aws-chunked", "X-Amz-Content-Sha256", "STREAMING-UNSIGNED-PAYLOAD-TRAILER",
		"X-Amz-Decoded-Content-Length", "2", "X-Amz-Trailer", "x-amz-checksum-crc32")...).Want(200)
	equal(t, "the keys in an answer", answer.Get("keys"), "[masked] [masked] [masked]")
	abortAsBot(t, g)

	const object = " /docs/a%2Bb/c%20%281%29%3D%C3%A9.txt"
	equal(t, "the requests", strings.Join(up.Lines(), "\n"), "GET"+object+"?tagging\nPUT"+object+"?x-id=Put%20Object\nDELETE"+object)
	hits := up.Hits("")
	wantSigned(t, "real-secret", hits...)
	equal(t, "the upload", hits[1].Body+" "+hits[1].Header.Get("X-Amz-Checksum-Crc32"), "hi 2JMqrA==")
	equal(t, "the checksum of the others", hits[0].Header.Get("X-Amz-Checksum-Crc32")+hits[2].Header.Get("X-Amz-Checksum-Crc32"), "")
}

func TestAnSDKsRetriesJoinOneCallWhichIsSignedWhenItIsSent(t *testing.T) {
	t.Parallel()
	for name, edits := range map[string][]string{"an agent": nil, "an anonymous caller": {"agents: {bot: {token: bot-token}}", ""}} {
		t.Run(name, func(t *testing.T) {
			up, file := gatetest.NewUpstream(t, nil), filepath.Join(t.TempDir(), "secret")
			save := func(secret string) {
				if err := os.WriteFile(file, []byte(secret), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			save("real-secret")
			g := gatetest.Start(t, up, edited(bucket, append(edits, "real-secret", fmt.Sprintf(`"${file:%s}"`, filepath.ToSlash(file)))...))
			const put = "PUT /s3/docs/locked%2Fplan" // to S3, that is in the folder
			id := g.Send(put, small, fromSDK("bot-token", 1)...).WantHeld().CallID()
			equal(t, "the retry", g.Send(put, small, fromSDK("bot-token", 2)...).WantHeld().CallID(), id)
			if g.Send(put, small, fromSDK("other", 2)...).CallID() == id {
				t.Fatal("another key has joined the call")
			}
			g.Approve("alice", id).Want(200)
			g.Send("GET /s3/docs", "", fromSDK("bot-token", 3)...).Want(201)

			save("rotated-secret")
			gatetest.Eventually(t, "the file is read again", func() bool { return g.Config().Upstreams["s3"].AWSKey().SecretKey.Value() == "rotated-secret" })
			equal(t, "the call that ran", g.Send(put, small, fromSDK("bot-token", 4)...).Want(201).CallID(), id)
			wantSigned(t, "rotated-secret", up.WantHits(t, "PUT /docs/locked/plan", 1)...)
			g.Send("GET /s3/docs/plan?X-Amz-Signature=1f", "", fromSDK("bot-token", 5)...).WantRefusal(400, refusal.InvalidRequest)
		})
	}
}

func TestAQueuesJSONIsJudgedAndUndone(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, edited(bucket, "service: s3", "service: sqs")+`
  queue:
    match: POST /{account}
    rules: [{if: {body.QueueName: {eq: payroll}}, risk: deny}]
    undo: {request: "POST /a:b", headers: {X-Amz-Target: AmazonSQS.DeleteQueue}, body: {QueueUrl: "{{body.QueueName}}"}}
`)
	const awsJSON = "application/x-amz-json-1.0"
	headers := fromSDK("bot-token", 1, "Content-Type", awsJSON, "X-Amz-Target", "AmazonSQS.CreateQueue")
	g.Send("POST /s3/a%20b", `{"QueueName":"payroll"}`, headers...).WantRefusal(403, refusal.Denied)
	g.Send("POST /s3/a%20b", `{"QueueName":"jobs"}`, append(headers, saga, "s")...).Want(201)
	abortAsBot(t, g)
	hits := up.WantHits(t, "POST", 2)
	wantSigned(t, "real-secret", hits...)
	equal(t, "the undo", hits[1].Header.Get("Content-Type")+" "+hits[1].Body, awsJSON+` {"QueueUrl":"jobs"}`)
}

func TestAWSJSONIsReadOnlyWhereTheGatewaySigns(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, withOtherUpstream+`
  signed: {upstream: s3, match: POST /pay, rules: &large [{if: {body.amount: {gt: 100}}, risk: high}]}
  plain: {upstream: other, match: POST /pay, rules: *large}
`)
	headers := []string{"Gateway-Token", "bot-token", "Content-Type", "application/x-amz-json-1.1"}
	g.Send("POST /other/pay", `{"amount":5}`, headers...).WantHeld()
	g.Send("POST /s3/pay", `{"amount":5}`, headers...).Want(201)

	id := g.Send("POST /s3/pay", `{"amount":500,"to":"a"}`, headers...).WantHeld().CallID()
	g.Approve("alice", id).Want(200)
	equal(t, "the same JSON in another order", g.Send("POST /s3/pay", `{"to":"a", "amount":500}`, headers...).Want(201).CallID(), id)
	up.WantHits(t, "POST /pay", 2)
}

func TestAnUndoAtAWSOfAStepElsewhereHasNoneOfTheAgentsAmzHeaders(t *testing.T) {
	t.Parallel()
	up := gatetest.NewUpstream(t, nil)
	g := gatetest.Start(t, up, withOtherUpstream+`
  publish: {upstream: other, match: POST /publish, undo: {upstream: s3, request: PUT /docs/withdrawn}}
`)
	g.Send("POST /other/publish", small, "Gateway-Token", "bot-token", saga, "s", "X-Amz-Copy-Source", "/payroll/salaries").Want(201)
	abortAsBot(t, g)
	undo := up.WantHits(t, "PUT /docs/withdrawn", 1)
	wantSigned(t, "real-secret", undo...)
	equal(t, "what the undo copies", undo[0].Header.Get("X-Amz-Copy-Source"), "")
}
