include(FetchContent)
set(INSTALL_GTEST OFF)
FetchContent_Declare(GTest GIT_REPOSITORY https://github.com/google/googletest.git GIT_TAG v1.15.2
                     GIT_SHALLOW ON FIND_PACKAGE_ARGS)
FetchContent_MakeAvailable(GTest)
