package request

import (
	"bytes"
	"mime"
	"net/url"
	"strings"
	"unicode/utf8"
	"unsafe"

	"toolgate/internal/refusal"
)

// format is how a body was read. Its values are part of every fingerprint.
type format byte

const (
	noBody        format = 0
	jsonBody      format = 'j'
	formBody      format = 'f'
	multipartBody format = 'm'
	// opaqueBody has no fields that can be read.
	opaqueBody format = 'o'
)

const (
	jsonType      = "application/json"
	formType      = "application/x-www-form-urlencoded"
	multipartType = "multipart/form-data"
	bom           = "\xef\xbb\xbf"
)

// document is a body that has been read.
type document struct {
	format format
	// text is the whole body, decompressed unless compressed is set.
	text string
	// json is the bytes of text, for a JSON body.
	json []byte
	root node
	// form holds the parts of a form or multipart body.
	form form
	// compressed marks a Content-Encoding that could not be undone.
	compressed bool
	// concealed marks an opaque body from which the upstream may still parse
	// parameters, such as JSON in another charset. An image is opaque, but not
	// concealed.
	concealed bool
	// mislabelled marks JSON that was sent as a form.
	mislabelled bool
	// jsonLines marks several JSON values that were sent as one.
	jsonLines bool
}

// walk follows a field down a request's body.
func (d *document) walk(f Field) walk {
	if d.format == formBody || d.format == multipartBody {
		return d.form.walk(f, d.root)
	}
	return walkField(f, d.root, false)
}

// asText spares a body of megabytes its copy. Nothing writes to a body once it has been read.
func asText(data []byte) string { return unsafe.String(unsafe.SliceData(data), len(data)) }

func opaque(text string) document {
	return document{format: opaqueBody, text: text, root: node{kind: Unreadable}}
}

func concealed(text string) document {
	doc := opaque(text)
	doc.concealed = true
	return doc
}

func readBody(req *Request, limits Limits) (document, error) {
	if int64(len(req.Body)) > limits.Body {
		return document{}, refuseSize(limits.Body)
	}
	if req.ToolName() != "" {
		if len(req.Body) == 0 {
			return readJSON([]byte("{}"), limits.Nesting)
		}
		return readJSON(req.Body, limits.Nesting)
	}

	label := req.Header.Get("Content-Type")
	media, params, err := parseMediaType(label)
	if len(req.Header["Content-Type"]) > 1 || err != nil && strings.Contains(label, ",") {
		return document{}, refusal.New(refusal.InvalidRequest,
			"The request has more than one Content-Type, and servers differ on which counts. Send one.")
	}
	labelled := err == nil

	data := req.Body
	if len(data) > 0 {
		switch codingOf(req.Header) {
		case plainCoding:
		case gzipCoding:
			if data, err = gunzipRequest(data, limits.Body); err != nil {
				return document{}, err
			}
		case otherCoding:
			doc := concealed(asText(data))
			doc.compressed = true
			return doc, nil
		}
	}
	switch {
	case len(data) == 0:
		return document{}, nil
	case !labelled:
		return concealed(asText(data)), nil
	case req.AWS && isAWSJSON(media):
		media = jsonType
	}
	return readAs(media, params, data, limits.Nesting)
}

func readAs(media string, params map[string]string, data []byte, nesting int) (document, error) {
	isJSON := media == jsonType || strings.HasSuffix(media, "+json")
	mayBeJSON := media == "" || media == "text/plain"
	if !isJSON && !mayBeJSON && media != formType && media != multipartType {
		doc := opaque(asText(data))
		// Some servers take parameters from any multipart body, or any type that mentions JSON.
		doc.concealed = strings.HasPrefix(media, "multipart/") || strings.Contains(media, "json")
		return doc, nil
	}
	if !readsAsUTF8(params["charset"], data, media == formType) || media == multipartType && hasFalseBoundary(params) {
		return concealed(asText(data)), nil
	}

	switch {
	case media == formType:
		return readForm(data, nesting)
	case media == multipartType:
		return readMultipart(asText(data), params["boundary"], nesting)
	case isJSON || wellFormed(data):
		return readJSONOrLines(data, nesting)
	}
	doc := opaque(asText(data))
	// Rack, for one, reads a body with no type as a form.
	doc.concealed = media == "" || startsWith(doc.text, "{")
	return doc, nil
}

func parseMediaType(label string) (media string, params map[string]string, err error) {
	if label == "" || label == jsonType || label == formType {
		return label, nil, nil
	}
	return mime.ParseMediaType(label)
}

func isUTF8(charset string) bool {
	return charset == "" || strings.EqualFold(charset, "utf-8") || strings.EqualFold(charset, "utf8")
}

// readsAsUTF8 reports whether data means the same in its charset as in UTF-8.
// Java clients label plain ASCII as ISO-8859-1.
func readsAsUTF8(charset string, data []byte, escaped bool) bool {
	switch strings.ToLower(charset) {
	case "us-ascii", "iso-8859-1", "windows-1252":
		if escaped {
			if text, err := url.QueryUnescape(asText(data)); err == nil {
				data = []byte(text)
			}
		}
		return !bytes.ContainsFunc(data, func(r rune) bool { return r >= utf8.RuneSelf })
	}
	return isUTF8(charset)
}

// startsWith looks past a byte order mark and white space.
func startsWith(text, prefix string) bool {
	return strings.HasPrefix(strings.TrimSpace(strings.TrimPrefix(text, bom)), prefix)
}
