#pragma once

#include "paddle/phi/backends/gpu/cuda/cudnn_helper.h"
