// Package api is what crosses the wire between the engine and its clients.
package api

// Error is a call that failed.
type Error struct {
	Code    Code
	Message string
}

func (e *Error) Error() string { return e.Message }
