//go:build !linux

package memory

// UnmapProgram does something only on Linux.
func UnmapProgram() {}

// Sparse returns zeroed memory.
func Sparse(size int) []byte { return make([]byte, size) }
