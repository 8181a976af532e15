package guest

import (
	"bytes"
	"context"
	"log/slog"
	"slices"
	"time"
)

// logHandler writes a line as its message, followed by its attributes in slog's text form.
type logHandler struct {
	write func(level int32, text string)
	// The calls of WithAttrs and WithGroup. Each line replays them on a handler of its own.
	scopes []func(slog.Handler) slog.Handler
}

// NewLogHandler returns a handler that gives write each line, with the ABI's number for its level.
func NewLogHandler(write func(level int32, text string)) slog.Handler {
	return logHandler{write: write}
}

// Enabled leaves the choice to the host.
func (h logHandler) Enabled(context.Context, slog.Level) bool { return true }

func (h logHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return h.with(func(text slog.Handler) slog.Handler { return text.WithAttrs(attrs) })
}

func (h logHandler) WithGroup(name string) slog.Handler {
	return h.with(func(text slog.Handler) slog.Handler { return text.WithGroup(name) })
}

func (h logHandler) with(scope func(slog.Handler) slog.Handler) slog.Handler {
	return logHandler{h.write, append(slices.Clip(h.scopes), scope)}
}

func (h logHandler) Handle(ctx context.Context, record slog.Record) error {
	var line bytes.Buffer
	var text slog.Handler = slog.NewTextHandler(&line, nil)
	for _, scope := range h.scopes {
		text = scope(text)
	}
	// slog's levels are 4 apart, from -4 for debug.
	level, message := min(max(record.Level+4, 0)/4, 3), record.Message
	record.Time, record.Level, record.Message = time.Time{}, slog.LevelInfo, ""
	if err := text.Handle(ctx, record); err != nil {
		return err
	}
	attrs := bytes.TrimPrefix(bytes.TrimSpace(line.Bytes()), []byte(`level=INFO msg=""`))
	h.write(int32(level), message+string(attrs))
	return nil
}
