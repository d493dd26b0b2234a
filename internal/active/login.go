package active

// LearnSecret makes a credential that was issued at run time known to `mask: secrets`.
// The latest few of each kind are remembered.
func (s *Setup) LearnSecret(kind, value string) { s.secrets.Learn(kind, value) }
