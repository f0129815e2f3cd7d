c_stdlib: [sysroot]
c_stdlib_version: ["2.34"]
# Packages pin MPICH's major version, so there is a stand-in for each.
mpich_version: [4.3.2, 5.0.2]
