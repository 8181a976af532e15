BasedOnStyle: LLVM
ColumnLimit: 100
IndentWidth: 4
AllowShortIfStatementsOnASingleLine: AllIfsAndElse
AllowShortLoopsOnASingleLine: true
AttributeMacros: [WASMILL_RT_COLD, WASMILL_RT_EXTERN, WASMILL_RT_HOT, WASMILL_RT_WEAK]
StatementMacros: [WASMILL_RT_DECLARE, WASMILL_RT_EXPORT, WASMILL_RT_IMPORT, WASMILL_RT_OUT]
