package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	semver "github.com/hashicorp/go-version"

	"github.com/tenantzone/tenantzone/api"
	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/tenantctl/internal/install"
)

// EngineChange is the move of the mount from one binary to another.
type EngineChange struct {
	Changed bool  `json:"changed"`
	From    Build `json:"from"`
	To      Build `json:"to"`
	// NeedsUnseal is set if OpenBao could not start the engine at its last unseal. It then refuses the mount's writes until the next.
	NeedsUnseal bool `json:"needs_unseal"`
	// Notes are what the operator should know beforehand.
	Notes []string `json:"notes,omitempty"`
}

// move is an EngineChange, and what it takes to make it.
type move struct {
	EngineChange
	host host
	// file is the new binary, under the name that it gets in the plugin directory.
	file install.Plugin
	// copyTo is the plugin directory, unless the file is there already.
	copyTo string
}

func planMove(ctx context.Context, h host, options Options) (*move, error) {
	plugin, err := install.OpenPlugin(ctx, options.Plugin)
	if err != nil {
		return nil, err
	}
	nodes, err := h.countNodes(ctx)
	if err != nil {
		return nil, err
	}
	mount, err := h.readMount(ctx)
	if err != nil {
		return nil, err
	}
	// After a run that was cut short, the mount may name the new version and still run the old one.
	from, err := h.registered(ctx, cmp.Or(mount.RunningVersion, mount.Version))
	if err != nil {
		return nil, err
	}
	health := h.checkRuns(ctx, from)
	if api.StatusOf(health) == http.StatusForbidden {
		return nil, fmt.Errorf("the token must be able to read the engine, to see that the new one works: %w", health)
	}
	m := &move{EngineChange: EngineChange{From: from, To: from}, host: h, file: plugin}
	running, _ := h.client.WithoutRetry().Plugin(ctx) // An engine that is down, or of v0.1.0, cannot tell.
	m.NeedsUnseal = running.ReadOnly || errors.Is(health, errNotStarted)
	old, _ := h.registeredFile(ctx, from, options.PluginDir) // From another machine, the file cannot be seen.
	isOverwritten := old.FileState == api.FileOverwritten && !options.Copied
	isSame := from.SHA256 == plugin.SHA256 && from.Version == plugin.Version && mount.Version == plugin.Version
	if isSame && health == nil && !isOverwritten {
		return m, nil
	}

	// With the checksum in the name, not even another build of the same version takes the place of a file.
	m.file.Version += "-" + plugin.SHA256[:8]
	m.Changed, m.To = true, Build{Version: plugin.Version, Command: m.file.Command(), SHA256: plugin.SHA256, Args: from.Args}
	if err := m.checkAllowed(nodes, options); err != nil {
		return nil, err
	}
	switch {
	case isOverwritten:
		m.note("%s was overwritten, so OpenBao cannot start the old engine again", old.File)
	case health != nil:
		m.note("the mount is not in order now: %v", health)
	}
	if err := m.noteOtherMounts(ctx); err != nil {
		return nil, err
	}
	if options.Copied {
		return m, nil
	}
	return m, m.planCopy(ctx, options.PluginDir)
}

func (m *move) note(format string, args ...any) {
	m.Notes = append(m.Notes, fmt.Sprintf(format, args...))
}

func (m *move) checkAllowed(nodes int, options Options) error {
	switch {
	case m.From.Declarative:
		return fault.Usage("OpenBao's own configuration declares the plugin: see docs/guides/upgrade.md for the steps by hand")
	case isLower(m.To.Version, m.From.Version) && !options.Downgrade:
		return fault.Usage("%s is older than %s, which runs now: read how to go back in docs/guides/upgrade.md, and then add --downgrade",
			m.To.Version, m.From.Version)
	case nodes > 1 && !options.Copied:
		return fault.Usage("OpenBao has %d nodes, and one that lacks the new file would have no engine after a failover: %s",
			nodes, m.howToCopy())
	}
	return nil
}

func isLower(version, than string) bool {
	a, errA := semver.NewSemver(version)
	b, errB := semver.NewSemver(than)
	return errA == nil && errB == nil && a.LessThan(b)
}

func (m *move) howToCopy() string {
	return fmt.Sprintf("copy %s to the plugin directory of every node as %s, with mode 0755, and add --copied", m.file.Path, m.To.Command)
}

// noteOtherMounts is needed because the catalog has one entry for a version, which all mounts of that version share.
func (m *move) noteOtherMounts(ctx context.Context) error {
	mounts, err := api.Read[map[string]install.Mount](ctx, m.host.client, "sys/mounts", nil)
	for _, path := range slices.Sorted(maps.Keys(mounts)) {
		other := mounts[path]
		sharesEntry := other.Type == install.PluginName && other.Version == m.To.Version
		if sharesEntry && other.RunningSHA256 != m.To.SHA256 && path != m.host.mount+"/" {
			m.note("%s has the version %s too, and so gets the new binary as well: run this command for it next", path, other.Version)
		}
	}
	return err
}

func (m *move) planCopy(ctx context.Context, dir string) error {
	dir, err := m.host.pluginDirectory(ctx, dir)
	if err != nil {
		return err
	}
	if _, err := os.Stat(dir); err != nil {
		return fault.Usage("the plugin directory is not on this machine (%v): name it with --plugin-dir, or %s", err, m.howToCopy())
	}
	isThere, err := m.file.IsIn(dir)
	if !isThere {
		m.copyTo = dir
	}
	return err
}

func (m *move) carryOut(ctx context.Context) error {
	if !m.Changed {
		return nil
	}
	if err := context.Cause(ctx); err != nil {
		return err
	}
	// An interrupt must not leave the work half done. Each request still has its own time limit.
	ctx = context.WithoutCancel(ctx)
	if err := m.copyAndTry(ctx); err != nil {
		return err
	}
	m.host.session.Progressf("OpenBao can start %s; moving %s to it", m.To, m.host.mount)
	err := m.host.run(ctx, m.To)
	if err == nil {
		return nil
	}
	if backErr := m.goBack(ctx); backErr != nil {
		state := "the engine answers, but may not after a restart"
		if m.host.checkAnswers(ctx) != nil {
			state = "the engine is down, and DNS goes on without it"
		}
		return fault.Attention("the move to %s failed: %v\ngoing back failed too: %v\n"+
			"%s: read OpenBao's log, mend the first cause, and run this command again", m.To, err, backErr, state)
	}
	return fmt.Errorf("the move to %s failed, and the mount runs %s as before: %w", m.To, m.From, err)
}

func (m *move) copyAndTry(ctx context.Context) error {
	if m.copyTo != "" {
		if err := m.file.CopyTo(m.copyTo); err != nil {
			return err
		}
	}
	_, err := m.host.try(ctx, m.To)
	if err == nil {
		return nil
	}
	if m.copyTo != "" {
		err = errors.Join(err, os.Remove(filepath.Join(m.copyTo, m.To.Command)))
	}
	return fault.Refused("OpenBao did not start the new binary, so the mount was left as it is: %v\n"+
		"check that its plugin directory has %s, which must be the engine, built for that machine", err, m.To.Command)
}

// goBack tries the old build first, since a reload onto an overwritten file would stop even an engine that works.
func (m *move) goBack(ctx context.Context) error {
	if m.From.Command == "" || m.From.SHA256 == m.To.SHA256 {
		return errors.New("the catalog has no earlier binary")
	}
	version, err := m.host.try(ctx, m.From)
	if err != nil {
		return fmt.Errorf("OpenBao does not start %s: %w", m.From.Command, err)
	}
	// A mount cannot be tuned back to no version, so it gets the one that the binary reports.
	back := m.From
	back.Version = version
	return m.host.run(ctx, back)
}
