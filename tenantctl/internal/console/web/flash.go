package web

import "sync"

const maxFlashLength = 1000

// Flash holds one message until a page has shown it. It stays on the server, so no link can make the console say something.
type Flash struct {
	mu      sync.Mutex
	message string
}

func (f *Flash) put(message string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.message = shorten(maxFlashLength, message)
}

func (f *Flash) take() string {
	f.mu.Lock()
	defer f.mu.Unlock()
	message := f.message
	f.message = ""
	return message
}
