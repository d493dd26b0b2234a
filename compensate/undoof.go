package compensate

import "toolgate/internal/call"

// UndoOf is what has become of a step that ran, now that its saga has failed. It is
// empty for any other call. The saga may be nil.
func (s *Saga) UndoOf(id call.ID) UndoState {
	if s == nil || !s.Failed() || s.Step(id) == nil || s.Step(id).State != call.Succeeded {
		return ""
	}
	return s.Step(id).Undo()
}
