package keyexport

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/tenantzone/tenantzone/internal/fault"
	"github.com/tenantzone/tenantzone/internal/platform"
	"github.com/tenantzone/tenantzone/tenantctl/internal/privatefile"
	"github.com/tenantzone/tenantzone/tenantctl/internal/session"
)

// Options say which tool's configuration is wanted, and where.
type Options struct {
	// Tool is one of Tools.
	Tool string
	// File, if set, gets the configuration, with mode 0600. The result then holds no secret.
	File string
	// APIURL is where the tool reaches the DNS server's HTTP API, such as https://ns1.example.net:8443, if NeedsAPIURL. OpenBao
	// does not know it: it follows from the Corefile, and from the name in the server's certificate.
	APIURL string
	// Hosts is the names that ddclient updates. The default is those of the key's names that have no wildcard.
	Hosts []string
}

// Result is an exported key.
type Result struct {
	For       string   `json:"for"`
	KeyName   string   `json:"key_name"`
	Algorithm string   `json:"algorithm"`
	Server    string   `json:"server"`
	Zones     []string `json:"zones"`
	// Either Config or File is set.
	Config string `json:"config,omitempty"`
	File   string `json:"file,omitempty"`
	// Written says that File changed, or in a dry run that it would.
	Written bool `json:"-"`
}

// Export writes the session's key as a tool's configuration.
func Export(ctx context.Context, s *session.Session, options Options) (Result, error) {
	if !slices.Contains(Tools, options.Tool) {
		return Result{}, fault.Usage("--for must be one of %s", strings.Join(Tools, ", "))
	}
	access, err := longLivedAccess(ctx, s, options.Tool)
	if err != nil {
		return Result{}, err
	}
	access.APIURL, access.Hosts = options.APIURL, options.Hosts
	config, err := Render(options.Tool, access)
	if err != nil {
		return Result{}, fault.Usage("%w", err)
	}
	result := Result{
		For:       options.Tool,
		KeyName:   access.Key.Name,
		Algorithm: access.Key.Algorithm,
		Server:    access.Server,
		Zones:     append([]string{}, access.Zones...),
		File:      options.File,
	}
	if options.File == "" {
		result.Config = config
		return result, nil
	}
	result.Written, err = needsWriting(options.File, config)
	if result.Written && !s.DryRun {
		err = privatefile.Write(options.File, config)
	}
	if err != nil {
		return Result{}, fault.Usage("--output: %w", err)
	}
	return result, nil
}

// longLivedAccess refuses a workload, whose key would end with this run.
func longLivedAccess(ctx context.Context, s *session.Session, tool string) (Access, error) {
	if s.Settings.KeyFile != "" {
		access, err := s.Access(ctx)
		return Access{Key: access.Key, Server: access.Server, Zones: access.Zones}, err
	}
	client, err := s.Engine(ctx)
	if err != nil {
		return Access{}, err
	}
	tenant, err := s.Tenant(ctx)
	if err != nil {
		return Access{}, err
	}
	if len(tenant.Roles) > 0 {
		return Access{}, fault.Refused("a role has no long-lived key to export: use `tenantctl dns`, "+
			"take a leased key with `bao write %s/creds`, or ask an administrator of %s for a scoped key", client.Path(), tenant.Name)
	}
	access, err := s.Access(ctx)
	if err != nil {
		return Access{}, err
	}
	if tool == "external-dns" && !access.Issued.Transfer {
		return Access{}, fault.Usage("external-dns changes and deletes only what it reads by transfer, which this key may not do: "+
			"run `bao write %s/keys/%s transfer=true`, or name another key with --key", client.Path(), s.Settings.Key)
	}
	return Access{
		Key: access.Key, Server: access.Server, Zones: access.Zones, Types: access.Issued.Types, Names: access.Issued.Names,
		ExpireRecordsAfter: time.Duration(access.Issued.ExpireRecordsAfter) * time.Second,
	}, nil
}

// needsWriting reports whether a file lacks the text or the private mode.
func needsWriting(path, text string) (bool, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return true, nil
	case err != nil:
		return false, err
	case !info.Mode().IsRegular():
		return false, fmt.Errorf("%s is not a plain file: name one, or leave the flag out to print", path)
	case !platform.IsPrivate(path, info) || info.Size() != int64(len(text)):
		return true, nil
	}
	saved, err := os.ReadFile(path)
	return err == nil && string(saved) != text, err
}
