package backend

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"

	"github.com/tenantzone/tenantzone/bao-plugin/internal/program"
	"github.com/tenantzone/tenantzone/bao-plugin/internal/store"
)

// probeKey is never stored, so deleting it changes nothing.
const probeKey = "probe"

// ownFile is opened once for all the mounts of a process.
var ownFile = sync.OnceValues(func() (program.File, error) {
	path, err := os.Executable()
	if err != nil {
		return program.File{}, err
	}
	return program.Open(path)
})

// pluginPaths tells of the binary that runs.
type pluginPaths struct {
	version string
	storage store.Storage
	file    program.File
	// fileErr fails only this path, since the engine works without reading its own file.
	fileErr error
}

func newPluginPaths(version string, storage store.Storage) pluginPaths {
	file, err := ownFile()
	return pluginPaths{version, storage, file, err}
}

func (p pluginPaths) routes() []route {
	return []route{{
		pattern:  "plugin",
		name:     "plugin",
		synopsis: "The binary that runs on the active node.",
		help: "OpenBao starts a plugin only if its file has the registered checksum. So an engine whose file was overwritten " +
			"or deleted works only until the next restart. tenantctl site upgrade mends that.",
		operations: operations{
			logical.ReadOperation: {
				summary: "Read the version, and check the file.",
				returns: fields{
					"version":    field(framework.TypeString, "The engine's version."),
					"file":       field(framework.TypeString, "The file that the engine was started from."),
					"file_state": field(framework.TypeString, "What has become of that file: intact, overwritten or missing."),
					"read_only":  field(framework.TypeBool, "Whether the host refuses the mount's writes until it is next unsealed."),
				},
				handle: p.readPlugin,
			},
		},
	}}
}

func (p pluginPaths) readPlugin(ctx context.Context, _ *call) (*logical.Response, error) {
	if p.fileErr != nil {
		return nil, fmt.Errorf("opening the plugin's own file: %w", p.fileErr)
	}
	state, err := p.file.State()
	if err != nil {
		return nil, err
	}
	// A host that could not start the plugin at unseal leaves the mount's storage read-only, even after a reload that works.
	// Nothing but a write shows that, and the error crosses gRPC as text.
	err = p.storage.Delete(ctx, probeKey)
	readOnly := err != nil && strings.Contains(err.Error(), logical.ErrSetupReadOnly.Error())
	if err != nil && !readOnly {
		return nil, fmt.Errorf("trying a write to storage: %w", err)
	}
	return &logical.Response{Data: map[string]any{
		"version": p.version, "file": p.file.Path(), "file_state": string(state), "read_only": readOnly,
	}}, nil
}
