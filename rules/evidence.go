package rules

import (
	"fmt"
	"slices"

	"toolgate/internal/call"
	"toolgate/internal/request"
)

const (
	// maxEvidence bounds the values kept with one reason.
	maxEvidence = 10
	// maxShown bounds, in characters, a path or a name in a default summary.
	maxShown = 200
)

// show turns the first values into evidence.
func show(values []request.Value, redact []request.Field) []call.Evidence {
	var evidence []call.Evidence
	for _, v := range values {
		if len(evidence) == maxEvidence {
			break
		}
		evidence = addEvidence(evidence, call.Evidence{Field: v.Field(), Value: v.Show(redact)})
	}
	return evidence
}

// addEvidence appends what is new, while there is room.
func addEvidence(list []call.Evidence, more ...call.Evidence) []call.Evidence {
	for _, e := range more {
		if len(list) < maxEvidence && !slices.Contains(list, e) {
			list = append(list, e)
		}
	}
	return list
}

func shorten(text string) string {
	if short := fmt.Sprintf("%.*s", maxShown, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
