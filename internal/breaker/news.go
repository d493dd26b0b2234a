package breaker

import (
	"maps"
	"time"
)

// News is what a process has seen of an upstream, and has not yet compared with its Record.
// It is gathered in memory so that a write that goes well need not touch that record.
type News struct {
	// Answered has when each circuit last got an answer to trust, unless an unknown outcome followed.
	Answered map[Circuit]time.Time
	// CheckedAt is when the health read was last made, if it was, and Healthy says that it passed.
	CheckedAt time.Time
	Healthy   bool
	// FailingSince is when this process began to find it failing; zero unless it still does.
	FailingSince time.Time
	// NoHealthRead says that the process's config has none, perhaps since a reload.
	NoHealthRead bool
}

// News returns the news of each upstream that has any, or has a health read, of which the
// store may have news in return. It stays until it is given to Forget.
func (s *Set) News() map[string]News {
	s.mu.Lock()
	defer s.mu.Unlock()
	all := map[string]News{}
	for name, u := range s.upstreams {
		if news := u.news; len(news.Answered) > 0 || u.settings.Breaker.Health != nil {
			news.Answered, news.NoHealthRead = maps.Clone(news.Answered), u.settings.Breaker.Health == nil
			news.FailingSince = u.health.failingSince
			all[name] = news
		}
	}
	return all
}

// Forget drops news that has been dealt with, and keeps any that has come since.
func (s *Set) Forget(upstream string, old News) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.upstreams[upstream]; u != nil {
		maps.DeleteFunc(u.news.Answered, func(id Circuit, at time.Time) bool { return at.Equal(old.Answered[id]) })
		if u.news.CheckedAt.Equal(old.CheckedAt) {
			u.news.CheckedAt = time.Time{}
		}
	}
}
