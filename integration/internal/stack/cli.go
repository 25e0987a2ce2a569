package stack

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// WriteCLI puts a command named bao into dir. It runs the host's own program and obeys BAO_ADDR and BAO_TOKEN, also
// where that program is Vault, so that one set of commands serves both.
func (n *Node) WriteCLI(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	script := fmt.Sprintf("#!/bin/sh\nexport VAULT_ADDR=\"$BAO_ADDR\" VAULT_TOKEN=\"$BAO_TOKEN\"\nexport %s\nexec %s \"$@\"\n",
		strings.Join(loopbackOnly, " "), ShellQuote(n.binary))
	return os.WriteFile(filepath.Join(dir, "bao"), []byte(script), 0o700)
}

// ShellQuote makes text one word of a POSIX shell.
func ShellQuote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
