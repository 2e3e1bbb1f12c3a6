# Makes the repositories that seeds copy: template.sh LIBRARY SUBMODULE REMOTE STASH. The first is
# the path of the submodule's repository, and the others are `true` or `false`.
set -eu
if [ ! -d "$1" ]; then
    git init -q --template= -b main "$1"
    for version in v1 v2; do
        echo $version >"$1/version"
        git -C "$1" add version
        git -C "$1" commit -qm $version
        git -C "$1" tag $version
    done
fi

git init -q --template= -b main repo
cd repo
mkdir .git/hooks
echo first >shared
echo notes >notes
if $2; then
    git submodule -q add "$1" sub
    git -C sub checkout -q v1
fi
git add -A
git commit -qm "The first commit"
echo password >leak
git add leak
git commit -qm "A commit that a person may purge"

if $3; then
    git clone -q --template= --bare . ../origin
    git -C ../origin config core.logAllRefUpdates true
    git remote add origin ../origin
    git fetch -q origin
fi
if $4; then
    echo stashed >>notes
    git stash -q
fi
# From here on, the base's reflog holds only what happens during a run.
: >.git/logs/refs/heads/main
