//go:build !linux

package datagram

// Listen binds a host and port.
func Listen(address string) (Socket, error) { return listenPortable(address) }
