package request

import (
	"fmt"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"testing"

	"toolgate/config"
)

var s3Key = &config.AWS{Service: "s3"}

func TestAWSAccessKey(t *testing.T) {
	for header, want := range map[string]string{
		"AWS4-HMAC-SHA256 Credential=to/ken==/20260101/eu-west-1/s3/aws4_request, SignedHeaders=host, Signature=1": "to/ken==",
		"AWS4-HMAC-SHA256 Credential=20260101/eu-west-1/s3/aws4_request":                                           "",
		"Bearer Credential=key/20260101/eu-west-1/s3/aws4_request":                                                 "",
	} {
		if got := AWSAccessKey(header); got != want {
			t.Errorf("%s: got %q", header, got)
		}
	}
}

func chunkedUpload(body string, size int) *Request {
	return &Request{Method: "PUT", Path: "/b/k", Body: []byte(body), Header: http.Header{
		"X-Amz-Content-Sha256": {"STREAMING-UNSIGNED-PAYLOAD-TRAILER"}, "X-Amz-Date": {"now"}, "Content-Encoding": {"gzip, aws-chunked"},
		"X-Amz-Decoded-Content-Length": {strconv.Itoa(size)}, "X-Amz-Trailer": {"x-amz-checksum-crc32"},
	}}
}

func TestAnUploadInChunksBecomesAPlainOne(t *testing.T) {
	var large, largeFramed strings.Builder
	for i := range 40 {
		chunk := strings.Repeat(strconv.Itoa(i), 1+i*i*10)
		large.WriteString(chunk)
		fmt.Fprintf(&largeFramed, "%x\r\n%s\r\n", len(chunk), chunk)
	}
	const checksum = "x-amz-checksum-crc32:AAAAAA==\r\n"
	for framed, want := range map[string]string{
		"3\r\nabc\r\n2\r\nde\r\n0\r\n" + checksum + "\r\n":                                                      "abcde",
		"3;chunk-signature=1f\r\nabc\r\n0;chunk-signature=2e\r\n" + checksum + "x-amz-trailer-signature:3d\r\n": "abc",
		"0\r\n" + checksum + "\r\n":                        "",
		largeFramed.String() + "0\r\n" + checksum + "\r\n": large.String(),
	} {
		req := chunkedUpload(framed, len(want))
		header := http.Header{"Content-Encoding": {"gzip"}, "Content-Length": {strconv.Itoa(len(want))}, "X-Amz-Checksum-Crc32": {"AAAAAA=="}}
		if err := req.Unsign(s3Key); err != nil || string(req.Body) != want || !reflect.DeepEqual(req.Header, header) {
			t.Errorf("%.40q: got %.40q, %v, %v", framed, req.Body, req.Header, err)
		}
	}
	for _, framed := range []string{
		"2\r\nab\r\n0\r\n" + checksum, "4\r\nabcd\r\n0\r\n" + checksum, "3\r\nabc\r\n", "3\r\nabc\r\n0\r\n\r\n", "abc", "",
	} {
		if chunkedUpload(framed, 3).Unsign(s3Key) == nil {
			t.Errorf("%q was taken for 3 bytes and a checksum", framed)
		}
	}
}

func TestUnsignRefusesWhatCannotBeJudgedOrSigned(t *testing.T) {
	for line, want := range map[string]string{
		"PUT /b/a%2Fb":                        "/b/a/b",
		"POST /b/?delete":                     "/b/",
		"GET /b/a//b/":                        "/b/a//b/",
		"PUT /b/a%2F/b":                       "two in a row",
		"DELETE /b//a":                        "two in a row",
		"DELETE /b/a/":                        "ends with a slash",
		"GET /b/a?X-Amz-Signature=1f":         "presigned",
		"PUT /b/a?x-amz-acl=public-read":      "as a header",
		"PUT /b/a?X%2DAMZ-copy-source=/c/d;e": "as a header",
	} {
		req := &Request{}
		req.Method, req.Path, _ = strings.Cut(line, " ")
		req.Path, req.Query, _ = strings.Cut(req.Path, "?")
		if err := req.Unsign(s3Key); err == nil && req.Path != want || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %s, %v", line, req.Path, err)
		}
	}
}

func TestAnOperationIsNamedOnceAndNeverByARead(t *testing.T) {
	const awsJSON = "application/x-amz-json-1.0"
	for _, c := range []struct{ service, method, query, target, media, body, refusal string }{
		{"sqs", "POST", "", "AmazonSQS.SendMessage", awsJSON, `{"Action":"x"}`, ""},
		{"kinesis", "POST", "", "Kinesis_20131202.PutRecord", "application/x-amz-cbor-1.1", "\xa0", ""},
		{"sqs", "POST", "Action=SendMessage", "", formType, "MessageBody=hi", ""},
		{"es", "GET", "action=list", "", jsonType, "{}", ""},
		{"execute-api", "GET", "Action=list", "", "", "", ""},
		{"sqs", "GET", "Action=DeleteQueue", "", "", "", "as a POST"},
		{"sqs", "HEAD", "a=b&%41ction=DeleteQueue", "", "", "", "as a POST"},
		{"sqs", "GET", "", "", formType, "Action=DeleteQueue", "as a POST"},
		{"sqs", "GET", "", "AmazonSQS.DeleteQueue", awsJSON, "{}", "as a POST"},
		{"sqs", "POST", "Action=DeleteQueue", "AmazonSQS.SendMessage", awsJSON, "{}", "two operations"},
		{"sqs", "POST", "", "AmazonSQS.SendMessage", formType + "; x=json", "Action=DeleteQueue", "two operations"},
		{"sqs", "POST", "", "AmazonSQS.SendMessage", "", "Action=DeleteQueue", "two operations"},
	} {
		req := &Request{Method: c.method, Query: c.query, Body: []byte(c.body), Header: http.Header{"Content-Type": {c.media}}}
		if c.target != "" {
			req.Header.Set("X-Amz-Target", c.target)
		}
		if err := req.Unsign(&config.AWS{Service: c.service}); (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}
