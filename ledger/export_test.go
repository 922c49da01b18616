package ledger

import "jobledger/internal/storage/eventlog"

func (l *Log) Storage() *eventlog.Log { return l.storage }

func (l *Log) OnStep(fn func(name string)) { l.storage.OnStep = fn }
