package host

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"time"
)

const condaVersion = "2.0.1"

func fetchConda(ctx context.Context, dir string, log io.Writer) error {
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return errors.New("micromamba is not on PATH")
	}
	fmt.Fprintf(log, "Installing conda-forge's vault %s with micromamba\n", condaVersion)
	cmd := exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", dir,
		"--override-channels", "--channel", "conda-forge", "vault="+condaVersion)
	cmd.WaitDelay = time.Second
	if out, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("micromamba: %w\n%s", err, strings.TrimSpace(string(out)))
	}
	return nil
}
