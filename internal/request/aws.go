package request

import (
	"bufio"
	"bytes"
	"io"
	"net/http/httputil"
	"net/textproto"
	"slices"
	"strconv"
	"strings"

	"toolgate/config"
	"toolgate/internal/refusal"
)

// This file is for the requests of an agent's AWS SDK to an upstream that the gateway signs for.

// AWSAccessKey returns the access key that an Authorization header's signature names, or "".
func AWSAccessKey(authorization string) string {
	parameters, signed := strings.CutPrefix(authorization, "AWS4-HMAC-SHA256 ")
	if !signed {
		return ""
	}
	_, credential, _ := strings.Cut(parameters, "Credential=")
	credential, _, _ = strings.Cut(credential, ",")
	const scopeParts = 4 // the date, the region, the service and "aws4_request"
	parts := strings.Split(credential, "/")
	if len(parts) <= scopeParts {
		return ""
	}
	return strings.Join(parts[:len(parts)-scopeParts], "/")
}

// isAWSJSON reports whether a media type is that of services such as SQS and DynamoDB.
func isAWSJSON(media string) bool {
	return media == "application/x-amz-json-1.0" || media == "application/x-amz-json-1.1"
}

// Unsign makes a request into the one that is to be judged, and later signed with key.
// It takes out what belongs to the agent's own signature, so that a retry is the same
// call. With no key, it changes nothing. Its errors are *refusal.Error.
func (r *Request) Unsign(key *config.AWS) error {
	if key == nil {
		return nil
	}
	r.AWS = true
	if r.hasParameter(func(name string) bool { return strings.HasPrefix(strings.ToLower(name), "x-amz-") }) {
		return refusal.New(refusal.InvalidRequest, "The query has an X-Amz-* parameter, as a presigned URL does, and AWS may take it for a header that rules have not seen. Send it as a header, and leave the signing to the gateway.")
	}
	if !key.FrontsOwnCode() {
		if err := r.checkOperation(); err != nil {
			return err
		}
	}
	if key.IsS3() {
		if err := r.readObjectKey(); err != nil {
			return err
		}
	}
	payload := r.Header.Get("X-Amz-Content-Sha256")
	for _, name := range []string{"X-Amz-Content-Sha256", "X-Amz-Date", "X-Amz-Security-Token"} {
		delete(r.Header, name)
	}
	switch {
	case strings.HasSuffix(payload, "-EVENTS"):
		return refusal.New(refusal.InvalidRequest, "The gateway cannot sign a stream of events. Use the operation that takes its whole input at once.")
	case strings.HasPrefix(payload, "STREAMING-"):
		return r.joinChunks()
	}
	return nil
}

// hasParameter splits the query as the signer will: at "&" alone.
func (r *Request) hasParameter(matches func(name string) bool) bool {
	for pair := range strings.SplitSeq(r.Query, "&") {
		if p, _ := decodePair(pair); matches(p.name) {
			return true
		}
	}
	return false
}

// checkOperation is for services whose operations share a path, and are named by an X-Amz-Target header,
// or by an Action in the query or a form. They run an Action even in a GET, which rules take for a
// read. Some take both names, and then a rule may have read the one that does not count.
func (r *Request) checkOperation() error {
	media, _, _ := parseMediaType(r.Header.Get("Content-Type"))
	mayBeForm := len(r.Body) > 0 && !strings.Contains(media, "json") && !strings.Contains(media, "cbor")
	byAction := mayBeForm || r.hasParameter(func(name string) bool { return name == "Action" })
	byTarget := len(r.Header["X-Amz-Target"]) > 0
	switch {
	case IsReadMethod(r.Method) && (byAction || byTarget):
		return refusal.New(refusal.InvalidRequest, "A %s with an Action, an X-Amz-Target or a form may change things at AWS, and rules would take it for a read. Send it as a POST.", r.Method)
	case byAction && byTarget:
		return refusal.New(refusal.InvalidRequest, "The request has an X-Amz-Target, and also an Action or a body that is not JSON, so it may name two operations. Send X-Amz-Target with a JSON body, or Action without X-Amz-Target.")
	}
	return nil
}

var slashes = strings.NewReplacer("%2F", "/", "%2f", "/")

// readObjectKey has rules see the object that S3 will. To S3, %2F is a slash. Patterns
// ignore an empty segment, so the snapshot and the undo of "a//b" or "a/b/" would be those of "a/b".
func (r *Request) readObjectKey() error {
	r.Path = slashes.Replace(r.Path)
	_, objectKey, _ := strings.Cut(strings.TrimPrefix(r.Path, "/"), "/")
	if !IsReadMethod(r.Method) && (strings.Contains(r.Path, "//") || strings.HasSuffix(objectKey, "/")) {
		return refusal.New(refusal.InvalidRequest, "The object's key starts or ends with a slash, or has two in a row, and rules could not tell it from the key without them. Use another key.")
	}
	return nil
}

var errChunks = refusal.New(refusal.InvalidRequest, "The body is not in the aws-chunked form that its headers announce. Send it whole, and not as a stream.")

// joinChunks undoes aws-chunked, the form in which SDKs upload a stream, and makes its trailing
// checksum a header. The body is decoded in place, so that it takes no more memory.
func (r *Request) joinChunks() error {
	size, err := strconv.Atoi(r.Header.Get("X-Amz-Decoded-Content-Length"))
	if err != nil || size < 0 || size > len(r.Body) {
		return errChunks
	}
	framed := bufio.NewReader(bytes.NewReader(r.Body))
	chunks := httputil.NewChunkedReader(framed)
	if _, err := io.ReadFull(chunks, r.Body[:size]); err != nil {
		return errChunks
	}
	if n, err := chunks.Read(make([]byte, 1)); n > 0 || err != io.EOF {
		return errChunks
	}
	if name := r.Header.Get("X-Amz-Trailer"); name != "" {
		const maxTrailers = 4 << 10
		// Some clients leave out the last empty line, or put one before the trailers' signature.
		trailers, _ := textproto.NewReader(bufio.NewReader(io.LimitReader(framed, maxTrailers))).ReadMIMEHeader()
		if !strings.HasPrefix(strings.ToLower(name), "x-amz-checksum-") || trailers.Get(name) == "" {
			return errChunks
		}
		r.Header.Set(name, trailers.Get(name))
	}
	r.Body = r.Body[:size]

	codings := strings.FieldsFunc(strings.Join(r.Header["Content-Encoding"], ","), func(c rune) bool { return c == ',' || c == ' ' })
	for _, name := range []string{"X-Amz-Decoded-Content-Length", "X-Amz-Trailer", "Content-Encoding"} {
		delete(r.Header, name)
	}
	if codings = slices.DeleteFunc(codings, func(c string) bool { return strings.EqualFold(c, "aws-chunked") }); len(codings) > 0 {
		r.Header.Set("Content-Encoding", strings.Join(codings, ","))
	}
	r.Header.Set("Content-Length", strconv.Itoa(size))
	return nil
}
