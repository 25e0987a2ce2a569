//go:build !linux

package memory

// UnmapProgram does something only on Linux.
func UnmapProgram() {}
