package mask

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"

	"toolgate/internal/refusal"
)

// This file masks a stream one part at a time. No part waits for the one after it.

// parts is a body that makes each of its parts when it is read.
type parts struct {
	// next adds a part. What it has added is passed on before its error.
	next  func(to *bytes.Buffer) error
	ready bytes.Buffer
	err   error
}

func (p *parts) Read(into []byte) (int, error) {
	for p.ready.Len() == 0 {
		if p.err != nil {
			return 0, p.err
		}
		p.err = p.next(&p.ready)
	}
	return p.ready.Read(into)
}

func brokeOff(err error) bool { return err != nil && err != io.EOF } //nolint:errorlint // a wrapped EOF is an answer that broke off

// notice stands in a stream for a part that is withheld. It has the shape of the gateway's other errors.
func notice(why error) []byte {
	return fmt.Appendf(nil, `{"error":{"type":"gateway_error","code":%q,"message":"The call was sent, and this is its answer. `+
		`The gateway withholds this part, because it cannot look there for what it must mask: %v. Do not repeat the call to see it."}}`, refusal.AnswerWithheld, why)
}

// maskPart returns a part with its fields masked, or a notice in its place.
func (m *Masker) maskPart(part []byte) []byte {
	if !IsStructured(part) {
		return notice(ErrNotJSON)
	}
	masked, err := m.Fields(part)
	if err != nil {
		return notice(err)
	}
	return masked
}

// withoutSecrets holds back only the last bytes that have come, and only while they may be the start of a secret.
func (m *Masker) withoutSecrets(r io.Reader) io.Reader {
	if m.secrets == nil {
		return r
	}
	s, buffer, held := scanner{patterns: m.secrets.patterns()}, make([]byte, 2*maxSecret), 0
	atStart := true
	return &parts{next: func(to *bytes.Buffer) error {
		if held == len(buffer) { // only a credential of that length, or one that is escaped throughout
			buffer = append(buffer, make([]byte, len(buffer))...)
		}
		n, err := r.Read(buffer[held:])
		data, used := buffer[:held+n], 0
		switch {
		case atStart && startsWide(data):
			to.Write(notice(errEncoding))
			return errEncoding
		case atStart && err == nil && len(data) == 1 && data[0] >= 0xFE: // the next byte will tell
		default:
			atStart, used = atStart && len(data) == 0, s.scan(to, data, err == io.EOF)
		}
		held = copy(buffer, data[used:])
		return err
	}}
}

// firstValue reads and masks the start of an answer that may be one JSON value, or a stream of them.
func (m *Masker) firstValue(r *bufio.Reader) ([]byte, error) {
	for {
		value, err := m.readValue(r, nil)
		switch {
		case errors.Is(err, errTooLarge):
			return nil, err
		case brokeOff(err):
			return nil, ErrCutShort
		case err != nil, IsStructured(value):
			return m.Fields(value)
		case !isBlank(value):
			// A number or a string must be the whole answer.
			rest, err := readAtMost(r, -1, m.limit-int64(len(value)))
			if err != nil {
				return nil, err
			}
			return m.Fields(append(value, rest...))
		}
	}
}

// valueStream masks JSON values that follow each other, as in NDJSON. First has been masked already.
func (m *Masker) valueStream(first []byte, r *bufio.Reader, partEnded func()) io.Reader {
	var value []byte
	return &parts{ready: *bytes.NewBuffer(first), next: func(to *bytes.Buffer) (err error) {
		partEnded()
		switch value, err = m.readValue(r, value[:0]); {
		case errors.Is(err, errTooLarge):
			to.Write(append(notice(err), '\n'))
		case brokeOff(err):
		case isBlank(value):
			to.Write(value)
		default:
			line, ended := bytes.CutSuffix(value, []byte("\n"))
			if to.Write(m.maskPart(line)); ended {
				to.WriteByte('\n')
			}
		}
		return err
	}}
}

// readValue reads up to the end of an object or a list, or of a line that is in neither. It checks nothing.
func (m *Masker) readValue(r *bufio.Reader, value []byte) ([]byte, error) {
	depth, inString, escaped := 0, false, false
	for int64(len(value)) <= m.limit {
		c, err := r.ReadByte()
		if err != nil {
			return value, err
		}
		switch value = append(value, c); {
		case c == '\n' && (depth == 0 || inString):
			return value, nil
		case escaped:
			escaped = false
		case inString:
			escaped, inString = c == '\\', c != '"'
		case c == '"':
			inString = true
		case c == '{', c == '[':
			depth++
		case (c == '}' || c == ']') && depth > 0:
			if depth--; depth == 0 {
				return value, nil
			}
		}
	}
	return nil, errTooLarge
}

func isBlank(text []byte) bool { return len(bytes.TrimLeft(text, blank)) == 0 }

// eventStream masks the data of server-sent events.
func (m *Masker) eventStream(r io.Reader, partEnded func()) io.Reader {
	s := &eventReader{Masker: m, from: bufio.NewReader(r), partEnded: partEnded}
	return &parts{next: s.next}
}

type eventReader struct {
	*Masker
	from      *bufio.Reader
	partEnded func()
	// afterCR says that the last line ended with a carriage return, which a line feed may follow.
	afterCR bool
	line    []byte
	// data has that of the event so far, with a line feed after each line.
	data []byte
}

// next reads one line. An event's data waits for the event's end, and other lines pass at once.
func (s *eventReader) next(to *bytes.Buffer) error {
	if len(s.data) == 0 {
		s.partEnded()
	}
	err := s.readLine()
	field, value, _ := bytes.Cut(bytes.TrimPrefix(s.line, []byte("\uFEFF")), []byte(":"))
	switch name := string(field); {
	case errors.Is(err, errTooLarge):
		fmt.Fprintf(to, "data: %s\n\n", notice(err))
		return err
	case brokeOff(err):
		return err
	case len(s.line) == 0:
		if s.writeData(to); err == nil {
			to.WriteByte('\n')
		}
	case name == "data":
		s.data = append(append(s.data, bytes.TrimPrefix(value, []byte(" "))...), '\n')
	case name == "event", name == "id", name == "retry":
		to.Write(append(s.line, '\n'))
	default:
		to.WriteString(":\n") // a comment still keeps the stream alive without its text
	}
	if err != nil {
		s.writeData(to)
	}
	return err
}

func (s *eventReader) writeData(to *bytes.Buffer) {
	data, found := bytes.CutSuffix(s.data, []byte("\n"))
	if s.data = s.data[:0]; !found {
		return
	}
	if !isBlank(data) && string(data) != "[DONE]" { // with which many streams end
		data = s.maskPart(data)
	}
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		to.WriteString("data: ")
		to.Write(line)
		to.WriteByte('\n')
	}
}

func (s *eventReader) readLine() error {
	for s.line = s.line[:0]; int64(len(s.data)+len(s.line)) <= s.limit; {
		c, err := s.from.ReadByte()
		if err != nil {
			return err
		}
		endsLastLine := s.afterCR && c == '\n'
		switch s.afterCR = c == '\r'; {
		case endsLastLine:
		case c == '\r', c == '\n':
			return nil
		default:
			s.line = append(s.line, c)
		}
	}
	return errTooLarge
}
