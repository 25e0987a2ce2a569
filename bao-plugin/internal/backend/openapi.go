package backend

import (
	"context"
	"path"

	"github.com/openbao/openbao/sdk/v2/framework"
	"github.com/openbao/openbao/sdk/v2/logical"
)

// HandleRequest is the SDK's, except that OpenAPI holds each schema where it is used. OpenBao drops every $ref when it
// reads an external plugin's document, and sys/internal/specs/openapi would then describe no request and no answer.
func (b *backend) HandleRequest(ctx context.Context, req *logical.Request) (*logical.Response, error) {
	response, err := b.Backend.HandleRequest(ctx, req)
	if req.Operation == logical.HelpOperation && response != nil {
		if document, ok := response.Data["openapi"].(*framework.OASDocument); ok {
			inlineSchemas(document)
		}
	}
	return response, err
}

func inlineSchemas(document *framework.OASDocument) {
	inline := func(content framework.OASContent) {
		for _, media := range content {
			if media.Schema != nil && media.Schema.Ref != "" {
				media.Schema = document.Components.Schemas[path.Base(media.Schema.Ref)]
			}
		}
	}
	for _, item := range document.Paths {
		for _, op := range []*framework.OASOperation{item.Get, item.Post, item.Delete} {
			if op == nil {
				continue
			}
			if op.RequestBody != nil {
				inline(op.RequestBody.Content)
			}
			for _, response := range op.Responses {
				inline(response.Content)
			}
		}
	}
}
