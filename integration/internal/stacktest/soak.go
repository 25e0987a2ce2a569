package stacktest

import "os"

// Soak reports whether a test is to run its long form, as under `make soak`. Such tests are named TestSoak...
func Soak() bool { return os.Getenv("TENANTZONE_SOAK") == "1" }
