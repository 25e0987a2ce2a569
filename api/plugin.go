package api

import "context"

// Plugin is the engine's binary, as it runs on the active node.
type Plugin struct {
	Version string `json:"version"`
	// File is the path from which it was started.
	File      string    `json:"file"`
	FileState FileState `json:"file_state"`
	// ReadOnly is set if OpenBao could not start the plugin when it was unsealed. It then refuses writes until the next unseal.
	ReadOnly bool `json:"read_only"`
}

// FileState says what has become of a running plugin's file. Only from an intact one is OpenBao sure to start it again.
type FileState string

// The states of a plugin's file.
const (
	FileIntact      FileState = "intact"
	FileOverwritten FileState = "overwritten"
	FileMissing     FileState = "missing"
)

// Plugin describes the binary that runs.
func (c *Client) Plugin(ctx context.Context) (Plugin, error) {
	return get[Plugin](ctx, c.at("plugin"), nil)
}
