package ratelimit

import (
	"sync"

	"golang.org/x/time/rate"
)

// Lazy is a limiter that is made on first use, for a limit that each tenant has and few come near. The zero value is ready.
type Lazy struct {
	made    sync.Once
	limiter *rate.Limiter
}

// Limiter must be given the same numbers each time.
func (l *Lazy) Limiter(perSecond rate.Limit, burst int) *rate.Limiter {
	l.made.Do(func() { l.limiter = rate.NewLimiter(perSecond, burst) })
	return l.limiter
}
